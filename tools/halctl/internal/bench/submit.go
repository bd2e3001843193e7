package bench

import (
	"errors"
	"fmt"
	"time"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

const (
	// A long batch still fits a queue's ring, so that no call waits for the device.
	longBatch  = 1000
	shortBatch = 100
)

// counting is [rig.timed] for an op that launches the kernel each times on the counter.
func (r *rig) counting(calls, each int, op func() error, last *device.Stream, drained bool) job {
	j := r.timed(calls, op, last, drained)
	j.items *= each
	launches, batch := 0, j.batch
	j.batch = func() (time.Duration, error) {
		launches += calls * each
		return batch()
	}
	j.verify = func() (bool, error) { return r.counted(last, r.counter, launches) }
	return j
}

func (r *rig) dispatch() (job, error) {
	return r.counting(longBatch, 1, func() error { return r.launch(r.counter) }, r.main, false), nil
}

func (r *rig) roundtrip() (job, error) {
	return r.counting(shortBatch, 1, func() error {
		if err := r.launch(r.counter); err != nil {
			return err
		}
		return r.main.Sync(r.ctx)
	}, r.main, true), nil
}

// crossQueue drains and reads through the second stream only, so a wait that
// held nothing back shows in the count.
func (r *rig) crossQueue() (job, error) {
	parked := !r.dev.Supports(hal.CapDeviceWaits)
	j := r.counting(shortBatch, 1, func() error {
		if err := r.launch(r.counter); err != nil {
			return err
		}
		point, err := r.main.Mark(r.ctx)
		if err != nil {
			return err
		}
		return r.second.Wait(r.ctx, point)
	}, r.second, parked)
	batch := j.batch
	j.batch = func() (time.Duration, error) {
		// Like every row, it starts from idle queues.
		if err := r.main.Sync(r.ctx); err != nil {
			return 0, err
		}
		return batch()
	}
	return j, nil
}

// timestamp has a whole batch of timestamps pending at once. Those of the last are checked.
func (r *rig) timestamp() (job, error) {
	var stamps [shortBatch]*device.Timestamp
	taken := 0
	j := r.timed(shortBatch, func() (err error) {
		stamps[taken%shortBatch], err = r.main.Timestamp(r.ctx)
		taken++
		return err
	}, r.main, false)
	j.verify = func() (bool, error) {
		if !r.runsKernels {
			return false, nil
		}
		for i, stamp := range stamps[1:] {
			switch gap, err := stamp.Since(r.ctx, stamps[i]); {
			case err != nil:
				return false, err
			case gap < 0:
				return false, fmt.Errorf("%w: a timestamp is %v earlier than the one before it", ErrWrongResult, -gap)
			}
		}
		return true, nil
	}
	return j, nil
}

// record returns a list of launches in order. With a nil counter it has a slot for one.
func (r *rig) record(counter *buffer.Buffer, launches int) (*command.List, error) {
	list, err := r.dev.Record(command.Options{InOrder: true}, func(rec *command.Recorder) (err error) {
		if counter == nil {
			counter, err = rec.Slot(wordBytes)
		}
		for i := 0; i < launches && err == nil; i++ {
			err = rec.Dispatch(r.ctx, r.add, grid, command.Buffer(counter), command.Buffer(counter), command.Value(uint32(1)))
		}
		return err
	})
	if err == nil {
		r.owned = append(r.owned, list)
	}
	return list, err
}

func (r *rig) replay() (job, error) {
	list, err := r.record(r.counter, longBatch)
	return r.counting(1, longBatch, func() error { return r.main.Execute(r.ctx, list) }, r.main, false), err
}

// replayTable gives every execution a counter that none before it had.
func (r *rig) replayTable() (job, error) {
	list, err := r.record(nil, longBatch)
	if err != nil {
		return job{}, err
	}
	counters := make([]*buffer.Buffer, warmBatches+maxBatches)
	for i := range counters {
		if counters[i], err = r.counter.Subspan(int64(i)*wordBytes, wordBytes); err != nil {
			return job{}, err
		}
	}
	used := 0
	j := r.timed(1, func() error {
		used++
		return r.main.Execute(r.ctx, list, counters[used-1])
	}, r.main, false)
	j.items = longBatch
	j.verify = func() (verified bool, err error) {
		for i := 0; i < used && err == nil; i++ {
			verified, err = r.counted(r.main, counters[i], longBatch)
		}
		return verified, err
	}
	return j, nil
}

func (r *rig) alloc() (job, error) {
	return r.allocating(
		func() (*buffer.Buffer, error) { return r.dev.Allocate(r.ctx, smallBytes, buffer.Params{}) },
		(*buffer.Buffer).Close), nil
}

func (r *rig) alloca() (job, error) {
	return r.allocating(
		func() (*buffer.Buffer, error) { return r.main.Alloca(r.ctx, 1<<20, buffer.Params{}) },
		func(b *buffer.Buffer) error { return r.main.Dealloca(r.ctx, b) }), nil
}

// allocating times get and put, and checks that a kernel can use what get returns.
func (r *rig) allocating(get func() (*buffer.Buffer, error), put func(*buffer.Buffer) error) job {
	j := r.timed(shortBatch, func() error {
		b, err := get()
		if err != nil {
			return err
		}
		return put(b)
	}, r.main, false)
	j.verify = func() (bool, error) {
		b, err := get()
		if err != nil {
			return false, err
		}
		if err := errors.Join(r.clear(b), r.launch(b)); err != nil {
			return false, errors.Join(err, put(b))
		}
		verified, err := r.counted(r.main, b, 1)
		return verified, errors.Join(err, put(b), r.main.Sync(r.ctx))
	}
	return j
}
