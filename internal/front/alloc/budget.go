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
	line    list.List // of *charge
}

// charge is one alloca's claim on a budget.
type charge struct {
	budget *Budget
	bytes  int64
	made   bool
	// place is set while the charge waits in line, and turn rises to 1 when it is granted.
	place *list.Element
	turn  timeline.Timeline
}

// make joins the line, once, and returns the point at which the charge is granted.
func (c *charge) make() timeline.Point {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !c.made {
		c.made, c.place = true, b.line.PushBack(c)
		b.grant()
	}
	return timeline.Point{Timeline: &c.turn, Value: 1}
}

// end repays a granted charge, or takes a waiting one out of the line.
func (c *charge) end() {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case c.place != nil:
		b.line.Remove(c.place)
	case c.made:
		b.granted -= c.bytes
	}
	c.made, c.place = false, nil
	b.grant()
}

// grant serves the line for as long as its first charge fits. mu is held.
func (b *Budget) grant() {
	for b.line.Len() > 0 {
		c, _ := b.line.Front().Value.(*charge)
		if c.bytes > b.Capacity-b.granted {
			return
		}
		b.line.Remove(c.place)
		b.granted, c.place = b.granted+c.bytes, nil
		c.turn.Raise(1)
	}
}
