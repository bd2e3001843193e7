package sched

import (
	"sync/atomic"

	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/timeline"
)

// maxBatchSize is the most commands between two signals. A signal costs the device
// a cache flush and an interrupt, but memory is freed only when one arrives.
const maxBatchSize = 1024

// batchIDs is the highest id that some queue, of any device, may have given to a batch.
var batchIDs atomic.Uint64

// batch is the work between two signals of a queue. Its epoch is the number of the
// signal that ends it.
type batch struct {
	// id is unique within the process.
	id       uint64
	size     int
	retained []*core.Resource
	kernels  []*core.Kernels
	signals  []timeline.Point
	// paged holds the parts of reservations that its operations were given, and
	// hasRawPointers is set if one of them may use memory that it was not given.
	paged          []core.Span
	hasRawPointers bool
	// timing and stamp are for its last submission.
	timing *timing
	stamp  *Stamp
	// tick is when it ended.
	tick uint64
	// freeAwaited is set if an allocation waits for what it holds.
	freeAwaited bool
}

// retain takes a reference to r, unless the batch has one already.
func (b *batch) retain(r *core.Resource) error {
	if r.LastBatch.Is(b.id) {
		return nil
	}
	return b.add(r)
}

// add is apart from retain so that retain is inlined.
func (b *batch) add(r *core.Resource) error {
	if err := r.Retain(); err != nil {
		return err
	}
	r.LastBatch.Set(b.id)
	b.retained = append(b.retained, r)
	return nil
}

// use retains the memory of an access. Its pages are checked again, since they may have
// changed while the operation waited.
func (b *batch) use(access *encode.Access) error {
	if pages := access.Memory.Pages; pages != nil {
		b.notePages(access.Span)
		if access.Mode&encode.Exact != 0 {
			if err := pages.CheckNow(access.Offset, access.Length, access.Mode&encode.Write != 0); err != nil {
				return err
			}
		}
	}
	return b.retain(&access.Memory.Resource)
}

// addKernels records which kernels the batch runs, for the report after a fault.
func (b *batch) addKernels(k *core.Kernels) {
	if !k.LastBatch.Is(b.id) {
		k.LastBatch.Set(b.id)
		b.kernels = append(b.kernels, k)
	}
}

// release drops the batch's references.
func (b *batch) release() {
	for _, r := range b.retained {
		r.Release()
	}
	clear(b.retained)
	clear(b.paged)
	b.retained, b.paged = b.retained[:0], b.paged[:0]
}

// forget keeps a retired batch from holding closed streams and executables in Go's heap.
func (b *batch) forget() {
	clear(b.signals)
	clear(b.kernels)
	b.timing, b.stamp = nil, nil
}

// newBatch returns an empty batch for the next epoch. mu is held.
func (q *HardwareQueue) newBatch() *batch {
	var b *batch
	if last := len(q.freeBatches) - 1; last >= 0 {
		b, q.freeBatches = q.freeBatches[last], q.freeBatches[:last]
	} else {
		b = new(batch)
	}
	// Ids come in runs, so that queues seldom touch the counter that they share.
	const run = 1 << 16
	if q.batchID%run == 0 {
		q.batchID = batchIDs.Add(run) - run
	}
	q.batchID++
	b.id, b.size, b.kernels, b.signals = q.batchID, 0, b.kernels[:0], b.signals[:0]
	b.hasRawPointers, b.freeAwaited = false, false
	return b
}

// endBatch ends the open batch, whose signal the driver has just been asked for. mu is held.
func (q *HardwareQueue) endBatch() {
	ended := q.open
	ended.tick = q.scheduler.ticks.Load()
	q.epoch++
	q.inFlight = append(q.inFlight, ended)
	q.open = q.newBatch()
	for _, signal := range ended.signals {
		awaited := signal.Timeline.Promise(timeline.Promise{Value: signal.Value, Producer: q, Epoch: q.epoch})
		if awaited {
			q.Watch(q.epoch)
		}
	}
}

// unfinished returns the batches that have not retired. mu is held.
func (q *HardwareQueue) unfinished() []*batch {
	if q.open == nil {
		return nil
	}
	return append(q.inFlight[:len(q.inFlight):len(q.inFlight)], q.open)
}

// appendKernels adds the names of the kernels that may be running.
func (q *HardwareQueue) appendKernels(names []string) []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, b := range q.unfinished() {
		for _, k := range b.kernels {
			names = append(names, k.Names...)
		}
	}
	return names
}

// abort fails the signals of all unfinished work. What that work uses stays
// alive, since it may still be running.
func (q *HardwareQueue) abort(cause error) {
	q.retireMu.Lock()
	defer q.retireMu.Unlock()
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, b := range q.unfinished() {
		timeline.Settle(b.signals, cause)
	}
	q.retired.Fail(cause)
	q.scheduler.device.NoteFree() // An allocation must not go on waiting for this work.
	if q.timer != nil {
		q.timer.Stop()
	}
}

// releaseAll drops the references of unfinished work. The driver's queue is closed.
func (q *HardwareQueue) releaseAll() {
	q.retireMu.Lock()
	defer q.retireMu.Unlock()
	q.mu.Lock()
	batches := q.unfinished()
	q.mu.Unlock()
	for _, b := range batches {
		b.release()
	}
}
