package sched

import (
	"context"
	"errors"
	"log/slog"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/timeline"
)

// progress is how far an attempt to issue got.
type progress uint8

const (
	done    progress = iota // issued, or failed
	waiting                 // on a point that Before added
	full                    // the driver's queue has no room
)

// resolve reports whether op's waits let it be issued now, and notes in op
// which other lanes it must follow.
func (l *Lane) resolve(op *Op) (ready bool, failure error) {
	ready, op.follows = true, op.follows[:0]
	for _, wait := range op.Waits {
		reached, err := wait.Reached()
		if !reached && err == nil && ready {
			if promise, ok := wait.Promise(); ok && l.canFollow(op, promise) {
				if producer, _ := promise.Producer.(*Lane); producer != l {
					op.follows = append(op.follows, follow{producer, promise.Epoch})
				}
				continue
			}
			ready, err = wait.Poll()
		}
		if err != nil {
			return false, err
		}
	}
	return ready, nil
}

// canFollow reports whether the device can hold op back until a promise is kept.
func (l *Lane) canFollow(op *Op, promise timeline.Promise) bool {
	producer, ok := promise.Producer.(*Lane)
	if !ok || op.Host != nil || producer.scheduler != l.scheduler || l.Isolating() || producer.Isolating() {
		return false
	}
	return producer == l || l.scheduler.device.Info.Capabilities.Has(hal.CapDeviceWaits)
}

// issue gives the driver as much of a resolved operation as it takes.
func (l *Lane) issue(ctx context.Context, op *Op) (progress, error) {
	if op.Before != nil {
		point, err := op.Before.Prepare(ctx)
		if err != nil {
			return done, err
		}
		if point.Timeline != nil {
			op.Waits = append(op.Waits, point)
			return waiting, nil
		}
		op.Before = nil
	}
	if log := &l.scheduler.device.Log; log.On(debuglog.Sync) {
		log.Print(debuglog.Sync, "issue", slog.String("op", op.Name()), slog.Int("queue", int(l.id)), slog.Int("device_waits", len(op.follows)))
	}
	l.mu.Lock()
	err := l.scheduler.Err()
	for last := false; err == nil && !last; {
		last, err = l.push(op)
	}
	relieves := err == nil && l.relieveTimer()
	l.mu.Unlock()
	if relieves {
		l.Poll()
	}
	switch {
	case err == nil:
		return done, nil
	case errors.Is(err, hal.ErrQueueFull):
		return full, nil
	case errors.Is(err, hal.ErrDeviceLost):
		l.Poll() // Work that ended before the fault keeps its success.
		l.scheduler.lose(err)
		return done, l.scheduler.Err()
	}
	return done, err
}

// push makes one submission of op, and reports whether it was the last. mu is held.
func (l *Lane) push(op *Op) (last bool, err error) {
	batch, s := l.open, &l.submission
	l.startTicking()
	batch.weight++
	if err := l.retain(op); err != nil {
		return false, err
	}
	labels, last := l.selectWork(op)
	work := s.Command != nil || s.CommandBuffer != nil
	batch.weight += len(labels)
	l.selectWaits(op)

	var profile *Profile
	if work && l.timed != nil {
		profile = l.scheduler.profile.Load()
	}
	s.Timed = profile != nil
	s.Signal = last && len(op.Signals) > 0 || s.Timed || l.Isolating() || batch.weight >= batchWeight
	if work || s.Signal || len(s.Waits) > 0 {
		if err := l.queue.Submit(s); err != nil {
			return false, err
		}
	}

	for _, f := range op.follows {
		l.followed[f.lane.id] = max(l.followed[f.lane.id], f.epoch)
	}
	if s.Timed {
		batch.timing = newTiming(profile, op, labels)
	}
	if !last && op.outcome == nil {
		op.outcome = new(error)
	}
	op.segment++
	if last && op.After != nil {
		op.After(op.Accesses[0].Memory, l.id)
	}
	if s.Signal {
		batch.outcome = op.outcome
		if last {
			batch.signals = append(batch.signals, op.Signals...)
		}
		l.seal()
	}
	return last, nil
}

// retain keeps what op uses alive until the open batch retires, and lays out
// the table of its slots.
func (l *Lane) retain(op *Op) error {
	batch := l.open
	if held := op.held(); held != nil {
		if err := batch.retain(held); err != nil {
			return err
		}
	}
	needsTable := op.Late || op.Recording != nil
	l.table = l.table[:0]
	for i := range op.Accesses {
		access := &op.Accesses[i]
		if err := batch.retain(&access.Memory.Resource); err != nil {
			return err
		}
		if !needsTable {
			continue
		}
		if err := access.Memory.Use(l.id); err != nil {
			return err
		}
		if op.Recording != nil {
			l.table = append(l.table, access.Range())
		} else {
			l.table = append(l.table, access.Memory.Base)
		}
	}
	return nil
}

// selectWork puts op's command or next segment into the submission. It returns
// a segment's labels, and whether op ends with it.
func (l *Lane) selectWork(op *Op) (labels []encode.Label, last bool) {
	s := &l.submission
	s.Command, s.CommandBuffer, s.Table = nil, nil, nil
	switch r := op.Recording; {
	case r != nil && len(r.Segments) > 0:
		segment := &r.Segments[op.segment]
		s.CommandBuffer, s.Table = segment.ByGPU[l.config.GPU], l.table
		l.open.note(&r.Kernels)
		return segment.Labels, op.segment == len(r.Segments)-1
	case op.Command.Op != 0:
		if op.Late {
			op.EachRange(func(r *hal.Range) { *r = r.In(l.table) })
		}
		if op.Function != nil {
			l.open.note(&op.Function.Kernels)
		}
		s.Command = &op.Command
	}
	return nil, true
}

// selectWaits puts into the submission the latest wait for each lane, unless an
// earlier wait implies it.
func (l *Lane) selectWaits(op *Op) {
	s := &l.submission
	s.Waits = s.Waits[:0]
follows:
	for _, f := range op.follows {
		for core.User(len(l.followed)) <= f.lane.id {
			l.followed = append(l.followed, 0)
		}
		if f.epoch <= l.followed[f.lane.id] {
			continue
		}
		for i := range s.Waits {
			if wait := &s.Waits[i]; wait.Semaphore == f.lane.semaphore {
				wait.Value = max(wait.Value, f.epoch)
				continue follows
			}
		}
		s.Waits = append(s.Waits, hal.Wait{Semaphore: f.lane.semaphore, Value: f.epoch})
	}
}

// flush ends the open batch, if it holds anything, and reports whether none is
// left open. mu is held.
func (l *Lane) flush() (flushed bool, err error) {
	if l.open.weight == 0 {
		return true, nil
	}
	if err := l.scheduler.Err(); err != nil {
		return false, err
	}
	l.submission = hal.Submission{Waits: l.submission.Waits[:0], Signal: true}
	switch err := l.queue.Submit(&l.submission); {
	case errors.Is(err, hal.ErrQueueFull):
		return false, nil
	case err != nil:
		return false, err
	}
	l.seal()
	return true, nil
}
