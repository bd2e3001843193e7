package amdgpu

import (
	"context"
	"errors"

	"github.com/gohal/gohal/hal"
)

// concurrentDMA bounds the copies in flight, and so the threads that wait for
// them. Two keep both directions of a link busy.
const concurrentDMA = 2

// dmaEngines holds a counter, made on first use, for each copy that may be in flight.
type dmaEngines struct{ idle chan *counter }

func (e *dmaEngines) init() {
	e.idle = make(chan *counter, concurrentDMA)
	for range concurrentDMA {
		e.idle <- nil
	}
}

func (e *dmaEngines) close() error {
	var errs []error
	for range concurrentDMA {
		if c := <-e.idle; c != nil {
			errs = append(errs, c.close(false))
		}
	}
	return errors.Join(errs...)
}

// CopyDMA implements [hal.DMACopier].
func (d *device) CopyDMA(ctx context.Context, gpu int, target, source hal.Range) (err error) {
	var done *counter
	select {
	case done = <-d.dma.idle:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { d.dma.idle <- done }()
	if err := d.err(); err != nil {
		return err
	}
	if done == nil {
		if done, err = d.newCounter(); err != nil {
			return err
		}
	}
	next := done.count() + 1
	if err := d.runtime.CopyDMA(d.gpus[gpu].index, target.Address, source.Address, target.Length, done.signal); err != nil {
		return err
	}
	// An engine cannot be stopped, so the memory must be kept until it has finished.
	return done.wait(context.WithoutCancel(ctx), next, func() error {
		if d.halted.Load() {
			return d.err()
		}
		return nil
	})
}
