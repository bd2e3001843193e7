package cuda

import (
	"cmp"
	"sync"
	"time"

	"github.com/gohal/gohal/internal/base/ffi"
)

const (
	// anchorLife is short enough for the GPU's clock to drift by only microseconds, and for
	// CUDA's float32 of milliseconds to be exact.
	anchorLife = 250 * time.Millisecond
	// anchorPatience bounds the wait for a new anchor, which takes some 10 µs unless other
	// streams block every channel.
	anchorPatience = time.Millisecond
)

// clock tells when events were reached, by the host's clock. CUDA gives only the time
// between two, so one whose time is known anchors the rest. Its methods need the context
// to be current.
type clock struct {
	api *api
	// stream has nothing but the anchors, so it reaches each at once.
	stream uintptr

	// mu guards the rest.
	mu sync.Mutex
	// anchor was reached at the time anchored. spare will replace it, after renewed is anchorLife ago.
	anchor, spare     uintptr
	anchored, renewed time.Time
}

func (c *clock) open(a *api) (err error) {
	c.api = a
	if err := a.streamCreateWithPriority.call(ffi.Ref(&c.stream), ffi.Int(streamNonBlocking), ffi.Int(0)); err != nil {
		return err
	}
	for _, event := range []*uintptr{&c.anchor, &c.spare} {
		if *event, err = a.newEvent(0); err != nil {
			return err
		}
	}
	err = cmp.Or(a.eventRecord.call(ffi.Int(c.anchor), ffi.Int(c.stream)), a.eventSynchronize.call(ffi.Int(c.anchor)))
	c.anchored = time.Now()
	// That is late by as long as the thread took to notice. Each renewal can only make it better.
	for range 4 {
		err = cmp.Or(err, c.renew())
	}
	return err
}

// timeOf returns when an event was reached.
func (c *clock) timeOf(event uintptr) (time.Time, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.renewed) > anchorLife {
		if err := c.renew(); err != nil {
			return time.Time{}, err
		}
	}
	return c.fromAnchor(event)
}

func (c *clock) fromAnchor(event uintptr) (time.Time, error) {
	var milliseconds float32
	err := c.api.eventElapsedTime.call(ffi.Ref(&milliseconds), ffi.Int(c.anchor), ffi.Int(event))
	return c.anchored.Add(time.Duration(float64(milliseconds) * float64(time.Millisecond))), err
}

// renew takes a new anchor, unless the GPU is slow to reach it. It corrects the clock only
// by as much as that is known to be wrong, so that durations across a renewal stay exact.
func (c *clock) renew() error {
	if c.renewed = time.Now(); isRunning(&c.api.eventQuery, c.spare) {
		return nil
	}
	before := time.Now()
	if err := c.api.eventRecord.call(ffi.Int(c.spare), ffi.Int(c.stream)); err != nil {
		return err
	}
	for isRunning(&c.api.eventQuery, c.spare) {
		if time.Since(before) > anchorPatience {
			return nil
		}
	}
	after := time.Now()
	reached, err := c.fromAnchor(c.spare)
	if err != nil {
		return err
	}
	c.anchor, c.spare, c.anchored = c.spare, c.anchor, before.Add(min(max(reached.Sub(before), 0), after.Sub(before)))
	return nil
}
