package codeobject

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gohal/gohal/internal/base/input"
)

// ManagedVariable is a __managed__ variable of HIP. Clang turns one into two
// globals, and leaves it to the runtime to give the variable its memory.
type ManagedVariable struct {
	// Pointer has the variable's name. Code reaches the variable through it, and it starts as null.
	Pointer Global
	// Initial has the variable's size and initial value.
	Initial Global
	// Align is at least the alignment that the variable was declared with.
	Align uint64
}

// checkManaged refuses managed variables that overlap. Each gets memory of its own, so
// together they could otherwise take many times the size of the image.
func checkManaged(info *Info) error {
	variables := info.ManagedVariables()
	slices.SortFunc(variables, func(a, b ManagedVariable) int {
		return cmp.Or(cmp.Compare(a.Initial.Offset, b.Initial.Offset), cmp.Compare(a.Initial.Size, b.Initial.Size))
	})
	for i := 1; i < len(variables); i++ {
		if a, b := variables[i-1], variables[i]; b.Initial.Offset-a.Initial.Offset < a.Initial.Size {
			return input.Damaged("the managed variables %.200q and %.200q overlap", a.Pointer.Name, b.Pointer.Name)
		}
	}
	return nil
}

// ManagedVariables lists the __managed__ variables.
func (in *Info) ManagedVariables() []ManagedVariable {
	const suffix, pointerSize = ".managed", 8
	var variables []ManagedVariable
	for _, initial := range in.Globals {
		name, ok := strings.CutSuffix(initial.Name, suffix)
		if !ok {
			continue
		}
		if pointer := in.Global(name); pointer != nil && pointer.Size == pointerSize {
			// A symbol has no alignment of its own, but the linker has placed it by the declared one.
			place := initial.Offset | in.ImageAlign
			variables = append(variables, ManagedVariable{Pointer: *pointer, Initial: initial, Align: place & -place})
		}
	}
	return variables
}
