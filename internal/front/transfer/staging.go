package transfer

import (
	"context"
	"math/bits"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/timeline"
)

const (
	// slotsPerTransfer is how many slots one transfer holds: one for the host to work
	// on while the device copies the other.
	slotsPerTransfer = 2
	// minSlotBytes is a slot's first size. It grows as transfers need it to.
	minSlotBytes = 64 << 10
)

// staging is the pinned memory of one GPU, which lies near it.
type staging struct {
	slots chan *slot
	// fileSlots holds a token for each slot that files may yet take. A file can block for
	// any time, so they leave one slot to other transfers, unless one transfer needs all.
	fileSlots chan struct{}
	// inlineBytes is what the GPU's [Inline] transfers hold.
	inlineBytes atomic.Int64
}

func (g *staging) init(slots int) {
	g.slots = make(chan *slot, slots)
	for range slots {
		g.slots <- &slot{home: g}
	}
	g.fileSlots = make(chan struct{}, max(min(slots, slotsPerTransfer), slots-1))
	for range cap(g.fileSlots) {
		g.fileSlots <- struct{}{}
	}
}

// slot is a piece of pinned staging memory.
type slot struct {
	home   *staging
	memory *core.Memory
	// span is the part of memory that is in use. It holds the transfer's bytes from offset at.
	span core.Span
	at   int64
	// copied is reached when the slot's latest copy has ended. It is zero if there is none.
	copied timeline.Point
	op     sched.Op
	// forFile is set while it is held with a token of fileSlots.
	forFile bool
}

// job is a transfer. For an upload or a download, the host's side is the zero span.
type job struct {
	name     string
	client   *sched.Client
	to, from core.Span
	// slice is the host's side, if that is ordinary memory.
	slice   []byte
	forFile bool
	// start is called for each slot, and finish, unless it is nil, once the slot's copy has ended.
	start, finish func(*slot) error
}

// onDevice returns the side that is on a GPU, or the source if both are.
func (j *job) onDevice() core.Span {
	if j.from.Memory != nil {
		return j.from
	}
	return j.to
}

// pipeline moves what it can of a job's data in place, and the rest a slot at a time.
func (m *Mover) pipeline(ctx context.Context, j *job) (err error) {
	release, err := holdPages(ctx, j.to, j.from)
	if err != nil {
		return err
	}
	gpu, length, held := j.onDevice().Memory.GPU, j.onDevice().Length, make([]*slot, 0, slotsPerTransfer)
	defer func() { err = m.releaseSlots(ctx, held, release, err) }()
	at, err := m.moveInPlace(ctx, j)
	if err == nil && at < length {
		m.log(j.name, "staged", length-at)
	}
	for err == nil && (at < length || len(held) > 0) {
		var s *slot
		if at < length && len(held) < slotsPerTransfer {
			// Wait only for the first slot: two transfers that each wait for a second would deadlock.
			if s, err = m.acquireSlot(ctx, gpu, min(m.config.SlotBytes, length-at), j.forFile, len(held) == 0); err != nil {
				return err
			}
		}
		if s != nil {
			held, s.at = append(held, s), at
			at += s.span.Length
			err = j.start(s)
			continue
		}
		if err = held[0].copied.Wait(ctx); err != nil {
			return err
		}
		if j.finish != nil {
			err = j.finish(held[0])
		}
		held[0].memory.Release()
		held[0].put()
		held = held[:copy(held, held[1:])]
	}
	return err
}

// holdPages keeps a reservation's pages mapped until the transfer ends. Unmap waits
// for the device, but that is not enough: it is idle between a transfer's copies.
func holdPages(ctx context.Context, to, from core.Span) (release func(), err error) {
	hold := func(s core.Span, write bool) (func(), error) {
		if s.Memory == nil || s.Memory.Pages == nil {
			return func() {}, nil
		}
		return s.Memory.Pages.Hold(ctx, s.Offset, s.Length, write)
	}
	releaseTo, err := hold(to, true)
	if err != nil {
		return nil, err
	}
	releaseFrom, err := hold(from, false)
	if err != nil {
		releaseTo()
		return nil, err
	}
	return func() { releaseTo(); releaseFrom() }, nil
}

// AbandonedError is the failure of a transfer whose context ended before its copies did.
type AbandonedError struct {
	cause error
	// End is reached when those copies have ended.
	End timeline.Point
}

func (e *AbandonedError) Error() string { return e.cause.Error() }
func (e *AbandonedError) Unwrap() error { return e.cause }

// releaseSlots ends a transfer with its error, if any. The slots that it still holds,
// and the pages, are released once their copies have ended. If ctx ends first, that
// happens in the background and the error is an [AbandonedError].
func (m *Mover) releaseSlots(ctx context.Context, held []*slot, release func(), err error) error {
	if len(held) == 0 {
		release()
		return err
	}
	for _, s := range held {
		s.memory.Release()
	}
	ended := newPoint()
	go func() {
		for _, s := range held {
			if s.copied.Timeline != nil {
				_ = s.copied.Wait(context.Background()) // The transfer has already failed.
			}
			s.put()
		}
		release()
		ended.Timeline.Raise(ended.Value)
	}()
	if ended.Wait(ctx) != nil {
		return &AbandonedError{cause: err, End: ended}
	}
	return err
}

// acquireSlot returns a slot of a GPU with a span of size bytes. If none is free it waits,
// or returns nil if wait is false.
func (m *Mover) acquireSlot(ctx context.Context, gpu int, size int64, forFile, wait bool) (*slot, error) {
	g := &m.staging[gpu]
	if forFile {
		if _, ok, err := receive(ctx, g.fileSlots, wait); !ok {
			return nil, err
		}
	}
	s, ok, err := receive(ctx, g.slots, wait)
	if !ok {
		if forFile {
			g.fileSlots <- struct{}{}
		}
		return nil, err
	}
	s.forFile = forFile
	if err := m.prepare(ctx, s, gpu, size); err != nil {
		s.put()
		return nil, err
	}
	return s, nil
}

// receive takes an item if there is one. Otherwise it waits for one only if wait is set.
func receive[T *slot | struct{}](ctx context.Context, items <-chan T, wait bool) (item T, ok bool, err error) {
	select {
	case item = <-items:
		return item, true, nil
	default:
		if !wait {
			return item, false, nil
		}
	}
	select {
	case item = <-items:
		return item, true, nil
	case <-ctx.Done():
		return item, false, ctx.Err()
	}
}

// put gives s back to its GPU.
func (s *slot) put() {
	if s.forFile {
		s.home.fileSlots <- struct{}{}
	}
	s.home.slots <- s
}

// prepare gives a free slot a span of size bytes, and takes a reference to its memory.
func (m *Mover) prepare(ctx context.Context, s *slot, gpu int, size int64) error {
	// A lost or closed device fails its signals at once, so the slot's last copy may still be running.
	if err := m.scheduler.Err(); err != nil {
		return err
	}
	if err := m.grow(ctx, s, gpu, size); err != nil {
		return err
	}
	s.span, s.copied = s.memory.Whole.Part(0, size), timeline.Point{}
	return s.memory.Acquire()
}

func (m *Mover) grow(ctx context.Context, s *slot, gpu int, size int64) (err error) {
	if s.memory != nil {
		if s.memory.Whole.Length >= size {
			return nil
		}
		m.device.DeferError(s.memory.Close())
	}
	size = min(max(int64(1)<<bits.Len64(uint64(size-1)), minSlotBytes), m.config.SlotBytes)
	s.memory, err = m.allocate(ctx, gpu, size)
	return err
}

// allocate returns pinned memory near a GPU.
func (m *Mover) allocate(ctx context.Context, gpu int, size int64) (*core.Memory, error) {
	return m.allocator.Allocate(ctx, hal.Allocation{Size: size, Type: hal.HostPinned, GPU: gpu}, "staging", core.Internal)
}

// Trim frees the memory of the slots that no transfer holds.
func (m *Mover) Trim() {
	for gpu := range m.staging {
		slots := m.staging[gpu].slots
		for range len(slots) {
			select {
			case s := <-slots:
				if s.memory != nil {
					m.device.DeferError(s.memory.Close())
					s.memory = nil
				}
				slots <- s
			default:
			}
		}
	}
}
