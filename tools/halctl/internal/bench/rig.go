package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
)

const (
	wordBytes  = 4
	smallBytes = 4 << 10
)

var grid = command.Groups(4).Size(64)

// rig is what one row works with.
type rig struct {
	ctx     context.Context
	dev     *device.Device
	options Options
	owned   []io.Closer

	add          *executable.Function
	main, second *device.Stream
	// counter is device memory whose first word the kernel raises.
	counter *buffer.Buffer
	// runsKernels and runsTransfers are unset on a device that only pretends to.
	runsKernels, runsTransfers bool
}

func (r *rig) open() error {
	exe, err := loadKernel(r.ctx, r.dev)
	if err != nil {
		return err
	}
	r.owned = append(r.owned, exe)
	if r.add, err = exe.FunctionContext(r.ctx, kernelName); err != nil {
		return err
	}
	for i, stream := range []**device.Stream{&r.main, &r.second} {
		if *stream, err = r.dev.NewStream(device.WithName(fmt.Sprint("bench ", i+1))); err != nil {
			return err
		}
		r.owned = append(r.owned, *stream)
	}
	r.counter, err = r.allocate(smallBytes, hal.DeviceLocal)
	return err
}

func (r *rig) close() (err error) {
	for _, c := range slices.Backward(r.owned) {
		err = errors.Join(err, c.Close())
	}
	return err
}

func (r *rig) allocate(size int64, memory hal.MemoryType) (*buffer.Buffer, error) {
	b, err := r.dev.Allocate(r.ctx, size, buffer.Params{Type: memory})
	if err == nil {
		r.owned = append(r.owned, b)
	}
	return b, err
}

// pinned returns a buffer in host memory, and its words.
func (r *rig) pinned(size int64) (*buffer.Buffer, []uint32, error) {
	b, err := r.allocate(size, hal.HostPinned)
	if err != nil {
		return nil, nil, err
	}
	mapping, err := b.Map()
	if err != nil {
		return nil, nil, err
	}
	r.owned = append(r.owned, mapping)
	words, err := buffer.View[uint32](mapping)
	return b, words, err
}

// probe finds out whether kernels and transfers have any effect, by pointing one
// of each at host memory. It also clears the counter.
func (r *rig) probe() (err error) {
	b, words, err := r.pinned(wordBytes)
	if err != nil {
		return err
	}
	raises := func(what string, work func() error) (bool, error) {
		words[0] = 41
		if err := errors.Join(work(), r.main.Sync(r.ctx)); err != nil || words[0] == 41 {
			return false, err
		}
		return true, expect(what, words[0], 42)
	}
	if r.runsKernels, err = raises("the kernel's result", func() error { return r.launch(b) }); err != nil {
		return err
	}
	r.runsTransfers, err = raises("a filled word", func() error { return r.main.Fill(r.ctx, b, command.Repeat(uint32(42))) })
	if err != nil {
		return err
	}
	return errors.Join(r.clear(r.counter), r.main.Sync(r.ctx))
}

func (r *rig) clear(b *buffer.Buffer) error { return r.main.Fill(r.ctx, b, command.Pattern{}) }

// launch raises the first word of counter by one.
func (r *rig) launch(counter *buffer.Buffer) error { return r.launchOn(r.main, counter) }

func (r *rig) launchOn(s *device.Stream, counter *buffer.Buffer) error {
	return s.Dispatch(r.ctx, r.add, grid,
		command.Buffer(counter), command.Buffer(counter), command.Value(uint32(1)))
}

// timed returns a job whose batch is calls of op, after which last is drained.
//
// Where the host runs the kernels, each command is parked until the one before
// has ended. Its submission is then not over when the call returns, so the
// draining is timed too.
func (r *rig) timed(calls int, op func() error, last *device.Stream, drained bool) job {
	drained = drained || r.dev.Accepts(hal.FormatGo)
	return job{items: calls, drained: drained, batch: func() (time.Duration, error) {
		start := time.Now()
		for range calls {
			if err := op(); err != nil {
				return 0, err
			}
		}
		took := time.Since(start)
		err := last.Sync(r.ctx)
		if drained {
			took = time.Since(start)
		}
		return took, err
	}}
}

// counted checks, after the work of s, that the kernel ran on counter that many times.
func (r *rig) counted(s *device.Stream, counter *buffer.Buffer, launches int) (bool, error) {
	if !r.runsKernels {
		return false, s.Sync(r.ctx)
	}
	var count [1]uint32
	if err := device.Read(r.ctx, s, counter, count[:]); err != nil {
		return false, err
	}
	return true, expect("the count of dispatches", count[0], uint32(launches))
}

func expect(what string, got, want uint32) error {
	if got != want {
		return fmt.Errorf("%w: %s is %d, and should be %d", ErrWrongResult, what, got, want)
	}
	return nil
}
