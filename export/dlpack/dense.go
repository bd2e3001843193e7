package dlpack

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
)

// ExportTensor is [Export] with t's buffer, type and shape. A signless integer
// goes out as a signed one.
func ExportTensor(t *buffer.Tensor, params Params) (*Managed, error) {
	return Export(t.Buffer(), Layout{Type: dataTypeOf(t.Type()), Shape: convert[int64](t.Shape())}, params)
}

// Dense is [Managed.Tensor] in the terms of a [buffer.Tensor], for a device's
// ImportTensor. Strides that are not dense and row-major, vectors, padded elements
// and [Complex32] are [hal.ErrUnsupported].
func (m *Managed) Dense() (memory export.Descriptor, element hal.ElementType, shape []int, err error) {
	t, err := m.Tensor()
	if err == nil {
		err = t.checkDense()
	}
	if err != nil {
		return export.Descriptor{}, 0, nil, err
	}
	return t.Memory, scalars[t.Type].element, convert[int](t.Shape), nil
}

// checkDense checks that a [buffer.Tensor] can describe l, which has its strides.
func (l Layout) checkDense() error {
	const plain = "a plain buffer; import the memory of Managed.Tensor"
	switch {
	case scalars[l.Type].element == 0:
		return &hal.UnsupportedError{Feature: fmt.Sprintf("a tensor of %v", l.Type), Need: plain}
	case l.Padded && l.Type.Bits() < 8:
		return &hal.UnsupportedError{Feature: fmt.Sprintf("a tensor of %v padded to bytes", l.Type), Need: plain}
	case !l.isRowMajor():
		return &hal.UnsupportedError{
			Feature: fmt.Sprintf("a tensor of %v%v with the strides %v", l.Type, l.Shape, l.Strides),
			Need:    "a contiguous copy, or " + plain,
		}
	}
	return nil
}

// isRowMajor ignores the strides that are never taken, where producers leave anything.
func (l Layout) isRowMajor() bool {
	if slices.Contains(l.Shape, 0) {
		return true
	}
	stride := int64(1)
	for i, extent := range slices.Backward(l.Shape) {
		if extent > 1 && l.Strides[i] != stride {
			return false
		}
		stride *= extent
	}
	return true
}

func convert[To, From int | int64](shape []From) []To {
	converted := make([]To, len(shape))
	for i, extent := range shape {
		converted[i] = To(extent)
	}
	return converted
}
