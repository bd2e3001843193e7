package dlpack

import (
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
)

// maxRank is NumPy's limit too.
const maxRank = 64

// Layout says how elements lie in memory. The first is at its first byte.
type Layout struct {
	Type DataType
	// Shape has up to 64 dimensions, and none for a scalar.
	Shape []int64
	// Strides counts elements, not bytes. Nil is row-major without gaps. A
	// negative stride is [hal.ErrUnsupported].
	Strides []int64
	// Padded gives each element of under 8 bits a byte of its own. Otherwise they
	// are packed, from the low bits up.
	Padded bool
}

// Size checks l, and returns the bytes from the first element to the end of the last.
func (l Layout) Size() (int64, error) {
	_, size, err := l.measure()
	return size, err
}

// measure is Size, and returns the strides too, in a new slice.
func (l Layout) measure() (strides []int64, size int64, err error) {
	if err := l.check(); err != nil {
		return nil, 0, err
	}
	var sum arithmetic
	strides = make([]int64, len(l.Shape))
	// The count must fit even where strides of zero keep the memory small.
	count := int64(1)
	for i, extent := range slices.Backward(l.Shape) {
		strides[i], count = count, sum.mulAdd(count, max(extent, 1), 0)
	}
	copy(strides, l.Strides)

	if !slices.Contains(l.Shape, 0) {
		reach := int64(1)
		for i, extent := range l.Shape {
			if extent == 1 {
				continue // Its stride is never taken, and producers leave anything there.
			}
			if strides[i] < 0 {
				return nil, 0, &hal.UnsupportedError{
					Feature: fmt.Sprintf("the negative stride %d of dimension %d", strides[i], i), Need: "a contiguous copy",
				}
			}
			reach = sum.mulAdd(extent-1, strides[i], reach)
		}
		bits := int64(l.Type.Bits() * l.Type.Lanes())
		if l.Padded {
			bits = (bits + 7) &^ 7
		}
		size = sum.mulAdd(reach, bits, 7) / 8
	}
	if sum.overflowed {
		return nil, 0, fmt.Errorf("%w: the size of %v%v with the strides %v overflows", hal.ErrOutOfRange, l.Type, l.Shape, l.Strides)
	}
	return strides, size, nil
}

func (l Layout) check() error {
	if err := checkRank(len(l.Shape)); err != nil {
		return err
	}
	switch {
	case l.Strides != nil && len(l.Strides) != len(l.Shape):
		return fmt.Errorf("%w: %d strides for %d dimensions", hal.ErrInvalidArgument, len(l.Strides), len(l.Shape))
	case len(l.Shape) > 0 && slices.Min(l.Shape) < 0:
		return fmt.Errorf("%w: the shape %v has a negative extent", hal.ErrInvalidArgument, l.Shape)
	}
	return l.Type.check()
}

func checkRank(rank int) error {
	if rank < 0 || rank > maxRank {
		return fmt.Errorf("%w: %d dimensions, where 0 to %d are allowed", hal.ErrOutOfRange, rank, maxRank)
	}
	return nil
}

// arithmetic computes with numbers that are not negative, and remembers an overflow.
type arithmetic struct{ overflowed bool }

// mulAdd returns x*y + z.
func (a *arithmetic) mulAdd(x, y, z int64) int64 {
	if y != 0 && x > (math.MaxInt64-z)/y {
		a.overflowed = true
		return 0
	}
	return x*y + z
}
