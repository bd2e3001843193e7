package weights

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

const (
	// A piece fills a slot of the default staging ring, and is large enough for a DMA
	// engine. With one under way for each slot, some are read while others are copied.
	pieceBytes = 4 << 20
	maxPieces  = 4
	// A batch of updates and fills ends at either limit. That bounds the copies of
	// their data that the stream holds.
	batchBytes   = 512 << 10
	batchTensors = 128
)

// loader moves many tensors to the device. Small ones travel in the stream as
// updates, which need no waiting. The others are read in pieces on a queue, where
// reads overlap and a failure harms nothing else.
type loader struct {
	file   *File
	stream *device.Stream
	queue  *device.Queue // nil until a piece needs it
	// pending is the work under way, oldest first.
	pending []piece
	// batch counts what the stream has been given and pending does not cover yet.
	batch       struct{ bytes, tensors int64 }
	update      []byte
	done, total int64
	progress    func(done, total int64)
}

// piece is work that has written size bytes when end is reached.
type piece struct {
	end  semaphore.Point
	size int64
	// of is the tensor, or nil for a batch.
	of *entry
}

// run adds a tensor to set for each entry, and fills them.
func (l *loader) run(ctx context.Context, entries []*entry, set Set) (err error) {
	targets, err := l.allocate(ctx, entries, set)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.queue.Close()) }()
	l.report()
	for i := 0; err == nil && i < len(entries); i++ {
		err = l.submit(ctx, entries[i], targets[i])
	}
	if err == nil {
		err = l.endBatch(ctx)
	}
	for err == nil && len(l.pending) > 0 {
		err = l.retire(ctx)
	}
	if err != nil {
		l.abandon(ctx)
	}
	return err
}

// allocate waits for the stream first, since its earlier work may free memory.
func (l *loader) allocate(ctx context.Context, entries []*entry, set Set) ([]*buffer.Buffer, error) {
	if err := checkTarget(ctx, l.stream); err != nil {
		return nil, err
	}
	if err := l.stream.Sync(ctx); err != nil {
		return nil, err
	}
	for _, e := range entries {
		l.total += e.Size
	}
	targets := make([]*buffer.Buffer, len(entries))
	for i, e := range entries {
		t, err := e.allocate(ctx, l.stream)
		if err != nil {
			return nil, fmt.Errorf("%.200q, one of %d tensors of %d bytes in all: %w", e.Name, len(entries), l.total, err)
		}
		set[e.Name], targets[i] = t, t.Buffer()
	}
	return targets, nil
}

// abandon waits for the work under way, so that closing its tensors frees them at
// once. If ctx has ended, that work goes on in the background.
func (l *loader) abandon(ctx context.Context) {
	_ = l.stream.Sync(ctx) // The load has failed already.
	for _, p := range l.pending {
		if p.end.Wait(ctx) != nil && ctx.Err() != nil {
			l.file.retainUntil(p.end)
		}
	}
}

func (l *loader) submit(ctx context.Context, e *entry, target *buffer.Buffer) (err error) {
	switch pattern, isFill := e.pattern(); {
	case e.Size == 0:
		return nil
	case isFill:
		err = l.stream.Fill(ctx, target, pattern)
	case e.Size <= hal.MaxUpdateBytes:
		err = l.submitUpdate(ctx, e, target)
	default:
		return l.submitPieces(ctx, e, target)
	}
	if err != nil {
		return e.failed(err)
	}
	l.batch.bytes += e.Size
	l.batch.tensors++
	if l.batch.bytes >= batchBytes || l.batch.tensors >= batchTensors {
		return l.endBatch(ctx)
	}
	return nil
}

func (l *loader) submitUpdate(ctx context.Context, e *entry, target *buffer.Buffer) error {
	if l.update == nil {
		l.update = make([]byte, hal.MaxUpdateBytes)
	}
	data := l.update[:e.Size]
	if _, err := e.source.ReadAt(data, e.offset); err != nil {
		return err
	}
	return l.stream.Update(ctx, target, data)
}

func (l *loader) endBatch(ctx context.Context) error {
	if l.batch.tensors == 0 {
		return nil
	}
	end, err := l.stream.Mark(ctx)
	if err != nil {
		return err
	}
	size := l.batch.bytes
	l.batch.bytes, l.batch.tensors = 0, 0
	return l.track(ctx, piece{end: end, size: size})
}

func (l *loader) submitPieces(ctx context.Context, e *entry, target *buffer.Buffer) (err error) {
	if l.queue == nil {
		if l.queue, err = l.stream.Device().NewQueue(device.OnGPU(l.stream.GPU())); err != nil {
			return err
		}
	}
	for at := int64(0); at < e.Size; at += pieceBytes {
		p := piece{end: semaphore.New(0).At(1), size: min(pieceBytes, e.Size-at), of: e}
		part, err := target.Subspan(at, p.size)
		if err == nil {
			err = l.queue.ReadFile(ctx, device.Order{Signal: semaphore.Fence{p.end}}, part, e.source, e.offset+at)
		}
		if err != nil {
			return e.failed(err)
		}
		if err := l.track(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// track adds p to the pending work, and waits until there is room for more.
func (l *loader) track(ctx context.Context, p piece) error {
	if l.pending = append(l.pending, p); len(l.pending) < maxPieces {
		return nil
	}
	return l.retire(ctx)
}

// retire waits for the oldest work.
func (l *loader) retire(ctx context.Context) error {
	p := l.pending[0]
	if err := cmp.Or(ctx.Err(), p.end.Wait(ctx)); err != nil {
		return p.of.failed(err)
	}
	l.pending = l.pending[1:]
	l.done += p.size
	l.report()
	return nil
}

func (l *loader) report() {
	if l.progress != nil {
		l.progress(l.done, l.total)
	}
}

// failed names the tensor, if there is one, in an error.
func (e *entry) failed(err error) error {
	if e == nil {
		return err
	}
	return fmt.Errorf("%.200q: %w", e.Name, err)
}
