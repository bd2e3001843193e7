package timeline

import "slices"

// nodeHeap holds the nodes of one timeline and stage, lowest value first.
//
// Nodes lie all over memory, so with many waiters each visit to one is a cache
// miss. Unlike container/heap, this compares without visiting them, and its
// four children to a parent halve the moves.
type nodeHeap []heapEntry

type heapEntry struct {
	value uint64
	node  *node
}

const heapChildren = 4

func (h *nodeHeap) holds(value uint64) bool { return len(*h) > 0 && (*h)[0].value <= value }

func (h *nodeHeap) release(value uint64) {
	for h.holds(value) {
		h.remove(0).waiter.satisfy()
	}
}

func (h *nodeHeap) fail() {
	for _, e := range *h {
		e.node.index = -1
		e.node.waiter.trigger()
	}
	*h = nil
}

func (h *nodeHeap) push(n *node) {
	if len(*h) == cap(*h) {
		*h = slices.Grow(*h, len(*h)) // Double it: append grows a long slice by only a quarter.
	}
	*h = append(*h, heapEntry{})
	h.put(h.rise(len(*h)-1, n.Value), heapEntry{n.Value, n})
}

func (h *nodeHeap) remove(index int) *node {
	s, end := *h, len(*h)-1
	removed, last := s[index].node, s[end]
	s[end], *h = heapEntry{}, s[:end]
	if index < end {
		h.put(h.sink(h.rise(index, last.value), last.value), last)
	}
	removed.index = -1
	return removed
}

// rise moves a gap up while its parent is above value, and returns where it is then.
func (h *nodeHeap) rise(gap int, value uint64) int {
	for gap > 0 {
		parent := (gap - 1) / heapChildren
		if (*h)[parent].value <= value {
			break
		}
		h.put(gap, (*h)[parent])
		gap = parent
	}
	return gap
}

// sink moves a gap down while a child is below value, and returns where it is then.
func (h *nodeHeap) sink(gap int, value uint64) int {
	for s := *h; ; {
		least, leastValue := gap, value
		for child := gap*heapChildren + 1; child <= (gap+1)*heapChildren && child < len(s); child++ {
			if s[child].value < leastValue {
				least, leastValue = child, s[child].value
			}
		}
		if least == gap {
			return gap
		}
		h.put(gap, s[least])
		gap = least
	}
}

func (h *nodeHeap) put(index int, e heapEntry) { (*h)[index], e.node.index = e, index }
