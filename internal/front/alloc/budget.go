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

	// mu guards the rest, and the place of each charge.
	mu      sync.Mutex
	granted int64
	waiting list.List // of *charge
}

// charge is one alloca's claim on a budget.
type charge struct {
	budget    *Budget
	bytes     int64
	requested bool
	// place is set while the charge waits in line, and turn rises to 1 when it is granted.
	element *list.Element
	grant   timeline.Timeline
}

// make joins the line, once, and returns the point at which the charge is granted.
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

// end repays a granted charge, or takes a waiting one out of the line.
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

// grant serves the line for as long as its first charge fits. mu is held.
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
