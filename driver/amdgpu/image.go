package amdgpu

import (
	"errors"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
)

// maxImages bounds the images that a program has for one queue.
const maxImages = 256

// image is a program's arguments where the GPU reads them, complete for one queue and one set of
// bindings. Executions with those bindings share it. For others it is patched once it is idle.
type image struct {
	block
	// addresses, scalars and first are the execution's that it was last written for.
	addresses, scalars []uint64
	first              uint64
	// busyUntil is the queue's signal that follows its latest use.
	busyUntil uint64
}

// images holds those of one program.
type images struct {
	mu      sync.Mutex
	byQueue []queueImages
}

type queueImages struct {
	queue *queue
	// all is in the order of last use.
	all []*image
}

// imageFor returns an image that is ready for e, or nil if there is no memory for one.
func (p *program) imageFor(e *execution) (*image, error) {
	p.images.mu.Lock()
	defer p.images.mu.Unlock()
	q := e.queue
	own, err := p.imagesOn(q)
	if err != nil {
		return nil, err
	}
	n := len(own.all)
	switch {
	case n > 0 && p.suits(own.all[n-1], e):
	case n > 0 && (p.suits(own.all[0], e) || own.all[0].busyUntil <= q.epoch.count()):
		oldest := own.all[0]
		own.all = append(slices.Delete(own.all, 0, 1), oldest)
		p.patch(oldest, e)
	case n == maxImages:
		return nil, nil
	default:
		b, err := p.device.gpus[p.gpu].images.allocate(p)
		if b.chunk == nil {
			return nil, err
		}
		fresh := &image{block: b}
		p.write(b.bytes, b.address, e)
		fresh.written(e)
		own.all = append(own.all, fresh)
	}
	latest := own.all[len(own.all)-1]
	latest.busyUntil = q.signals + 1
	return latest, nil
}

// imagesOn returns p's images for q. When that is a new queue, it frees those of closed ones.
func (p *program) imagesOn(q *queue) (*queueImages, error) {
	for i := range p.images.byQueue {
		if own := &p.images.byQueue[i]; own.queue == q {
			return own, nil
		}
	}
	err := p.freeImages(func(user *queue) bool { return user.closed.Load() })
	p.images.byQueue = append(p.images.byQueue, queueImages{queue: q})
	return &p.images.byQueue[len(p.images.byQueue)-1], err
}

func (p *program) freeImages(unused func(*queue) bool) (err error) {
	p.images.byQueue = slices.DeleteFunc(p.images.byQueue, func(own queueImages) bool {
		if !unused(own.queue) {
			return false
		}
		for _, im := range own.all {
			err = errors.Join(err, p.device.gpus[p.gpu].images.free(im.block))
		}
		return true
	})
	return err
}

// suits reports whether im is right for e as it is.
func (p *program) suits(im *image, e *execution) bool {
	return slices.EqualFunc(im.addresses, e.table, func(address uint64, r hal.Range) bool { return address == r.Address }) &&
		slices.Equal(im.scalars, e.scalars) && (!p.hasIndirect || im.first == e.first)
}

// patch writes what e changes in im.
func (p *program) patch(im *image, e *execution) {
	if p.suits(im, e) {
		return
	}
	for _, patch := range p.slots {
		if im.addresses[patch.slot] != e.table[patch.slot].Address {
			patch.apply(im.bytes, e)
		}
	}
	for _, patch := range p.scalars {
		if im.scalars[patch.slot] != e.scalars[patch.slot] {
			patch.apply(im.bytes, e)
		}
	}
	for _, l := range p.links {
		if l.kind == linkPacket {
			l.apply(im.bytes, im.address, e)
		}
	}
	im.written(e)
}

// written records that im now serves e, and has e's queue show the GPU the change.
func (im *image) written(e *execution) {
	im.addresses = slices.Grow(im.addresses[:0], len(e.table))
	for i := range e.table {
		im.addresses = append(im.addresses, e.table[i].Address)
	}
	im.scalars, im.first = append(im.scalars[:0], e.scalars...), e.first
	e.queue.stale = true
	e.queue.unflushed |= im.chunk.memory.flush
}
