package alloc

import (
	minheap "container/heap"
	"container/list"
	"sync"

	"github.com/gohal/gohal/internal/front/timeline"
)

// Budget bounds the transient memory that is charged to it. The oldest charge is granted
// first if it fits. One that does not holds up no other, whose work may be what frees memory.
type Budget struct {
	Capacity int64

	// mu guards the rest, and the state of every charge.
	mu      sync.Mutex
	granted int64
	// byAge and bySize both hold the waiting charges.
	byAge  list.List
	bySize chargeHeap
	// requests counts all charges so far.
	requests uint64
}

// charge is one alloca's claim on a budget.
type charge struct {
	budget *Budget
	bytes  int64
	// number is its place among the budget's requests, or zero if it is not requested.
	number uint64
	// element and index are its places in byAge and bySize. Element is nil unless it waits.
	element *list.Element
	index   int
	// grant rises to 1 when it is granted.
	grant timeline.Timeline
}

// request asks for the bytes, the first time only, and returns the point at which
// they are granted.
func (c *charge) request() timeline.Point {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.number == 0 {
		b.requests++
		c.number, c.element = b.requests, b.byAge.PushBack(c)
		minheap.Push(&b.bySize, c)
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
		b.remove(c)
	case c.number != 0:
		b.granted -= c.bytes
	}
	c.number = 0
	b.grantWaiting()
}

// hasWaiting reports whether some charge does not fit.
func (b *Budget) hasWaiting() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.byAge.Len() > 0
}

// grantWaiting grants the oldest charge, or else the smallest, until neither fits. mu is held.
func (b *Budget) grantWaiting() {
	for b.byAge.Len() > 0 {
		c, _ := b.byAge.Front().Value.(*charge)
		if c.bytes > b.Capacity-b.granted {
			c = b.bySize[0]
		}
		if c.bytes > b.Capacity-b.granted {
			return
		}
		b.remove(c)
		b.granted += c.bytes
		c.grant.Raise(1)
	}
}

func (b *Budget) remove(c *charge) {
	b.byAge.Remove(c.element)
	minheap.Remove(&b.bySize, c.index)
	c.element = nil
}

// chargeHeap implements [minheap.Interface], with the smallest charge first, and of those the oldest.
type chargeHeap []*charge

func (h *chargeHeap) Len() int { return len(*h) }

func (h *chargeHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return a.bytes < b.bytes || a.bytes == b.bytes && a.number < b.number
}

func (h *chargeHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (h *chargeHeap) Push(item any) {
	c, _ := item.(*charge)
	c.index, *h = len(*h), append(*h, c)
}

func (h *chargeHeap) Pop() any {
	s, last := *h, len(*h)-1
	c := s[last]
	s[last], *h = nil, s[:last]
	return c
}
