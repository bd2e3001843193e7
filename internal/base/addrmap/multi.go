package addrmap

import "iter"

// Multi is like [Map] for ranges that may overlap or repeat.
type Multi[T comparable] struct {
	root    *node[T]
	serials map[entry[T]]uint64
	latest  uint64
}

type entry[T comparable] struct {
	start uint64
	value T
}

// Insert adds the size bytes at start, unless they are none, run past the last
// address, or v already has a range with that start.
func (m *Multi[T]) Insert(start uint64, size int64, v T) {
	last := start + uint64(size) - 1
	if size < 1 || last < start || m.serials[entry[T]{start, v}] != 0 {
		return
	}
	if m.serials == nil {
		m.serials = make(map[entry[T]]uint64)
	}
	m.latest++
	m.serials[entry[T]{start, v}] = m.latest
	m.root = m.root.insert(newLeaf(key{start, m.latest}, last, v))
}

// Delete removes v's range that begins at start, if there is one.
func (m *Multi[T]) Delete(start uint64, v T) {
	if serial, ok := m.serials[entry[T]{start, v}]; ok {
		delete(m.serials, entry[T]{start, v})
		m.root = m.root.remove(key{start, serial})
	}
}

// Holding yields the value of each range that holds addr, and the offset into
// it: by rising start, and then oldest first. Each takes O(log n).
func (m *Multi[T]) Holding(addr uint64) iter.Seq2[T, int64] {
	return func(yield func(T, int64) bool) { m.root.holding(addr, yield) }
}

// Neighbours is [Map.Neighbours].
func (m *Multi[T]) Neighbours(addr uint64) iter.Seq[T] { return m.root.neighbours(addr) }

// holding reports whether yield wants more.
func (n *node[T]) holding(addr uint64, yield func(T, int64) bool) bool {
	switch {
	case n == nil || n.reach < addr:
		return true
	case !n.child[left].holding(addr, yield):
		return false
	case n.start > addr:
		return true
	case addr <= n.last && !yield(n.value, int64(addr-n.start)):
		return false
	}
	return n.child[right].holding(addr, yield)
}
