package encode

import (
	"slices"

	"github.com/gohal/gohal/hal"
)

// Arena holds lasting copies of the slices of many commands in a few arrays, so that
// a copy seldom allocates, and a long list is not millions of objects for the collector.
type Arena struct {
	data     []byte
	bindings []hal.Binding
	scalars  []hal.Scalar
	accesses []Access
	values   []uint64
}

// Keep gives b, the copy of a builder that will be reused, memory of its own.
func (a *Arena) Keep(b *Builder) {
	a.keepCommand(&b.Command)
	b.Accesses, b.Scalars, b.sorted = copyInto(&a.accesses, b.Accesses), copyInto(&a.values, b.Scalars), nil
}

func (a *Arena) keepCommand(c *hal.Command) {
	c.Data, c.Bindings, c.Scalars = copyInto(&a.data, c.Data), copyInto(&a.bindings, c.Bindings), copyInto(&a.scalars, c.Scalars)
}

// copyInto returns a copy of items at the end of array, or of a new one if that is full.
func copyInto[T byte | uint64 | hal.Binding | hal.Scalar | Access](array *[]T, items []T) []T {
	const maxItems = 4096
	if cap(*array)-len(*array) < len(items) {
		*array = make([]T, 0, max(len(items), min(2*cap(*array), maxItems)))
	}
	start := len(*array)
	*array = append(*array, items...)
	return slices.Clip((*array)[start:])
}
