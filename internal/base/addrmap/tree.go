package addrmap

import "iter"

// side indexes a node's children.
type side int

const (
	left side = iota
	right
)

func (s side) other() side { return 1 - s }

// key orders ranges. The serial tells apart those with one start.
type key struct{ start, serial uint64 }

// node is an AVL tree ordered by key; nil is the empty one. Methods that
// change a tree return its new root.
type node[T any] struct {
	key
	last   uint64 // inclusive, so that a range may end at the top
	reach  uint64 // the highest last in the tree
	child  [2]*node[T]
	height int
	value  T
}

func newLeaf[T any](k key, last uint64, v T) *node[T] {
	return &node[T]{key: k, last: last, reach: last, height: 1, value: v}
}

func (n *node[T]) sideOf(k key) side {
	if k.start < n.start || k.start == n.start && k.serial < n.serial {
		return left
	}
	return right
}

func (n *node[T]) insert(leaf *node[T]) *node[T] {
	if n == nil {
		return leaf
	}
	s := n.sideOf(leaf.key)
	n.child[s] = n.child[s].insert(leaf)
	return n.balance()
}

// remove takes out the node with that key, which must exist.
func (n *node[T]) remove(k key) *node[T] {
	if k != n.key {
		s := n.sideOf(k)
		n.child[s] = n.child[s].remove(k)
		return n.balance()
	}
	successor := n.child[right]
	if successor == nil {
		return n.child[left]
	}
	for successor.child[left] != nil {
		successor = successor.child[left]
	}
	rest := n.child[right].remove(successor.key)
	successor.child = [2]*node[T]{n.child[left], rest}
	return successor.balance()
}

// balance mends a node whose children differ in height by two at most.
func (n *node[T]) balance() *node[T] {
	for s := left; s <= right; s++ {
		if n.heightOf(s) > n.heightOf(s.other())+1 {
			if tall := n.child[s]; tall.heightOf(s.other()) > tall.heightOf(s) {
				n.child[s] = tall.lift(s.other())
			}
			return n.lift(s)
		}
	}
	n.measure()
	return n
}

// lift rotates the child on side s into n's place.
func (n *node[T]) lift(s side) *node[T] {
	top := n.child[s]
	n.child[s], top.child[s.other()] = top.child[s.other()], n
	n.measure()
	top.measure()
	return top
}

func (n *node[T]) measure() {
	n.height, n.reach = 1+max(n.heightOf(left), n.heightOf(right)), n.last
	for _, child := range n.child {
		if child != nil {
			n.reach = max(n.reach, child.reach)
		}
	}
}

func (n *node[T]) heightOf(s side) int {
	if n.child[s] == nil {
		return 0
	}
	return n.child[s].height
}

func (n *node[T]) neighbours(addr uint64) iter.Seq[T] {
	return func(yield func(T) bool) {
		below, above := n.around(addr)
		if below != nil && !yield(below.value) {
			return
		}
		if above != nil {
			yield(above.value)
		}
	}
}

func (n *node[T]) around(addr uint64) (below, above *node[T]) {
	for n != nil {
		if n.start <= addr {
			below, n = n, n.child[right]
		} else {
			above, n = n, n.child[left]
		}
	}
	return below, above
}
