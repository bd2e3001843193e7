// Package addrmap maps ranges of addresses to values.
package addrmap

import "iter"

// Map is an ordered map of disjoint address ranges, whose operations take
// O(log n). The zero value is empty. Readers may run side by side, but Insert
// and Delete need the map to themselves.
type Map[T any] struct {
	root *node[T]
	len  int
}

// Len returns the number of ranges.
func (m *Map[T]) Len() int { return m.len }

// Insert adds the size bytes at start. It changes nothing and returns false if
// they overlap another range, are none, or run past the last address.
func (m *Map[T]) Insert(start uint64, size int64, v T) bool {
	last := start + uint64(size) - 1
	if size < 1 || last < start {
		return false
	}
	if below, _ := m.root.around(last); below != nil && below.last >= start {
		return false
	}
	m.root = m.root.insert(newLeaf(key{start: start}, last, v))
	m.len++
	return true
}

// Delete removes the range that begins at start, if there is one.
func (m *Map[T]) Delete(start uint64) {
	if below, _ := m.root.around(start); below != nil && below.start == start {
		m.root = m.root.remove(below.key)
		m.len--
	}
}

// Find returns the value of the range that holds addr.
func (m *Map[T]) Find(addr uint64) (v T, ok bool) {
	if below, _ := m.root.around(addr); below != nil && addr <= below.last {
		return below.value, true
	}
	return v, false
}

// Neighbours yields the values of the last range that starts at or below addr
// and of the first that starts above it, where they exist.
func (m *Map[T]) Neighbours(addr uint64) iter.Seq[T] { return m.root.neighbours(addr) }
