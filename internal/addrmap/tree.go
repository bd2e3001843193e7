package addrmap

// side indexes a node's children.
type side int

const (
	left side = iota
	right
)

func (s side) other() side { return 1 - s }

// node is an AVL tree ordered by start; nil is the empty one. Methods that
// change a tree return its new root.
type node[T any] struct {
	start, last uint64 // both inclusive, so that a range may end at the top
	child       [2]*node[T]
	height      int
	value       T
}

func (n *node[T]) sideOf(start uint64) side {
	if start < n.start {
		return left
	}
	return right
}

func (n *node[T]) insert(leaf *node[T]) *node[T] {
	if n == nil {
		return leaf
	}
	s := n.sideOf(leaf.start)
	n.child[s] = n.child[s].insert(leaf)
	return n.balance()
}

// remove takes out the node with that start, which must exist.
func (n *node[T]) remove(start uint64) *node[T] {
	if start != n.start {
		s := n.sideOf(start)
		n.child[s] = n.child[s].remove(start)
		return n.balance()
	}
	successor := n.child[right]
	if successor == nil {
		return n.child[left]
	}
	for successor.child[left] != nil {
		successor = successor.child[left]
	}
	rest := n.child[right].remove(successor.start)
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

func (n *node[T]) measure() { n.height = 1 + max(n.heightOf(left), n.heightOf(right)) }

func (n *node[T]) heightOf(s side) int {
	if n.child[s] == nil {
		return 0
	}
	return n.child[s].height
}
