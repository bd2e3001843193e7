package sched

import (
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/timeline"
)

// batchWeight is how many commands may go by without a signal. A signal costs
// the device a cache flush and an interrupt; without one, nothing is freed.
const batchWeight = 256

// batch is the work of one epoch of a lane.
type batch struct {
	// id is unique within the device.
	id      uint64
	weight  int
	uses    []*core.Resource
	kernels []*core.Kernels
	signals []timeline.Point
	timing  *timing
	// outcome carries a failure on to an operation's later segments.
	outcome *error
}

func (b *batch) retain(r *core.Resource) error {
	if r.Stamp.Is(b.id) {
		return nil
	}
	return b.add(r)
}

func (b *batch) add(r *core.Resource) error {
	if err := r.Retain(); err != nil {
		return err
	}
	r.Stamp.Set(b.id)
	b.uses = append(b.uses, r)
	return nil
}

func (b *batch) note(k *core.Kernels) {
	if !k.Stamp.Is(b.id) {
		k.Stamp.Set(b.id)
		b.kernels = append(b.kernels, k)
	}
}

// release lets go of what the batch used.
func (b *batch) release() {
	for _, r := range b.uses {
		r.Release()
	}
	clear(b.uses)
	b.uses = b.uses[:0]
}

// newBatch returns an empty batch for the next epoch. mu is held.
func (l *Lane) newBatch() *batch {
	var b *batch
	if last := len(l.spare) - 1; last >= 0 {
		b, l.spare = l.spare[last], l.spare[:last]
	} else {
		b = new(batch)
	}
	const epochBits = 52
	b.id = uint64(l.id)<<epochBits | (l.epoch + 1)
	b.weight, b.kernels, b.signals, b.timing, b.outcome = 0, b.kernels[:0], b.signals[:0], nil, nil
	return b
}

// seal ends the open batch, whose signal the driver has just been asked for. mu is held.
func (l *Lane) seal() {
	sealed := l.open
	l.epoch++
	l.flight = append(l.flight, sealed)
	l.open = l.newBatch()
	for _, signal := range sealed.signals {
		if signal.Timeline.Promise(timeline.Promise{Value: signal.Value, Producer: l, Epoch: l.epoch}) {
			l.Watch(l.epoch)
		}
	}
}

// unfinished returns the batches that have not retired. mu is held.
func (l *Lane) unfinished() []*batch {
	if l.open == nil {
		return nil
	}
	return append(l.flight[:len(l.flight):len(l.flight)], l.open)
}

// appendKernels adds the names of the kernels that may be running.
func (l *Lane) appendKernels(names []string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range l.unfinished() {
		for _, k := range b.kernels {
			names = append(names, k.Names...)
		}
	}
	return names
}

// abort fails the signals of all unfinished work. What that work uses stays
// alive, since it may still be running.
func (l *Lane) abort(cause error) {
	l.retiring.Lock()
	defer l.retiring.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range l.unfinished() {
		timeline.Settle(b.signals, cause)
	}
	l.retired.Fail(cause)
	if l.timer != nil {
		l.timer.Stop()
	}
}

// releaseAll lets go of what unfinished work used. The queue is closed.
func (l *Lane) releaseAll() {
	l.mu.Lock()
	batches := l.unfinished()
	l.mu.Unlock()
	for _, b := range batches {
		b.release()
	}
}
