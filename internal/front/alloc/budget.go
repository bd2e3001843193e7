package alloc

import (
	"container/list"
	"sync"

	"github.com/gohal/gohal/internal/front/timeline"
)

// Budget bounds the transient memory that is charged to it. Charges are granted
// in the order in which they were made.
type Budget struct {
	Capacity int64

	// mu guards the rest, and the state of every charge.
	mu      sync.Mutex
	granted int64
	waiting list.List // of *charge
}

// charge is one alloca's claim on a budget.
type charge struct {
	budget    *Budget
	bytes     int64
	requested bool
	// element is set while the charge is in budget.waiting, and grant rises to 1 when it is granted.
	element *list.Element
	grant   timeline.Timeline
}

// request asks for the bytes, the first time only, and returns the point at which
// they are granted.
func (c *charge) request() timeline.Point {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !c.requested {
		c.requested, c.element = true, b.waiting.PushBack(c)
		b.grantWaiting()
	}
	return timeline.Point{Timeline: &c.grant, Value: 1}
}

// end gives back the bytes of a granted charge, or cancels a waiting one.
func (c *charge) end() {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case c.element != nil:
		b.waiting.Remove(c.element)
	case c.requested:
		b.granted -= c.bytes
	}
	c.requested, c.element = false, nil
	b.grantWaiting()
}

// grantWaiting grants charges in order, until one does not fit. mu is held.
func (b *Budget) grantWaiting() {
	for b.waiting.Len() > 0 {
		c, _ := b.waiting.Front().Value.(*charge)
		if c.bytes > b.Capacity-b.granted {
			return
		}
		b.waiting.Remove(c.element)
		b.granted, c.element = b.granted+c.bytes, nil
		c.grant.Raise(1)
	}
}
