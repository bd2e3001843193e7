package kernelarg

import (
	"cmp"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/compare"
	"github.com/gohal/gohal/tools/halctl/internal/element"
)

// Load reads the argument's input and its reference, if it has them, each of at most limit bytes.
func (a *Arg) Load(limit int64) (warnings []string, err error) {
	if a.source != nil {
		if err := a.loadSource(limit); err != nil {
			return nil, err
		}
		if a.source.misnamed() {
			warnings = append(warnings, a.source.path+" is not in NumPy's .npy format, so the kernel gets its raw bytes")
		}
	}
	if a.expected != nil {
		if err := a.loadReference(limit); err != nil {
			return nil, err
		}
		if a.expected.misnamed() {
			warnings = append(warnings, a.expected.path+" is not in NumPy's .npy format, so the result is compared with its raw bytes")
		}
	}
	if in := cmp.Or(a.source, a.expected); in != nil {
		a.Size, a.untyped = int64(len(a.Data)), in.raw && in.given.Type == 0
	}
	return warnings, nil
}

func (a *Arg) loadSource(limit int64) error {
	array, err := a.source.load(0, limit)
	if err == nil {
		a.Array, err = array.Convert(cmp.Or(a.source.given.Type, array.Type))
	}
	return err
}

func (a *Arg) loadReference(limit int64) error {
	want, err := a.expected.load(a.Type, limit)
	if err != nil {
		return err
	}
	result := element.Array{Type: cmp.Or(a.expected.given.Type, a.Type, want.Type), Shape: want.Shape}
	if a.Form == InOut && (result.Type != a.Type || result.Len() != a.Len()) {
		return fmt.Errorf("%w: the input is %s, and the expected result %s", hal.ErrInvalidArgument, a.Layout(), result.Layout())
	}
	if a.reference, err = compare.NewReference(want, result.Type); err != nil {
		return err
	}
	if a.Form == Expect {
		if a.Array, err = a.reference.Poison(); err != nil {
			return err
		}
	}
	a.before = a.Data
	return nil
}
