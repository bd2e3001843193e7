package kernelarg

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/element"
)

const pointerBytes = 8

// sourceTypes has our names for those that OpenCL's compiler records.
var sourceTypes = map[string]hal.ElementType{
	"char": hal.Int8, "short": hal.Int16, "int": hal.Int32, "long": hal.Int64,
	"uchar": hal.Uint8, "ushort": hal.Uint16, "uint": hal.Uint32, "ulong": hal.Uint64,
	"half": hal.Float16, "float": hal.Float32, "double": hal.Float64,
}

// Check holds loaded arguments to a kernel's parameters. Its error shows how to call the kernel.
func Check(args []*Arg, kernel hal.FunctionInfo) error {
	var problems []error
	if len(args) != len(kernel.Params) {
		problems = append(problems, fmt.Errorf("wrong number of arguments: got %d, want %d", len(args), len(kernel.Params)))
	} else {
		for i, a := range args {
			if err := a.check(kernel.Params[i]); err != nil {
				problems = append(problems, a.Explain(err))
			}
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("%w\n%s", errors.Join(problems...), usage(kernel))
}

func (a *Arg) check(p hal.Param) error {
	var fits bool
	switch a.Form {
	case Scalar, Hex:
		fits = (p.Kind == hal.ParamValue || p.Kind == hal.ParamUntyped) && a.Size == int64(p.Size)
	case LDS:
		fits = p.Kind == hal.ParamShared
	default:
		fits = (p.Kind == hal.ParamBuffer || p.Kind == hal.ParamUntyped) && p.Size == pointerBytes
	}
	want, known := elementOf(p)
	switch {
	case !fits, a.Form == Scalar && known && p.Element == 0 && !reads(want, a.Type):
		return fmt.Errorf("the kernel takes %s here", describe(p))
	case p.Element != 0 && a.Type != 0 && !a.untyped && !a.hasElement(p.Element):
		return fmt.Errorf("it is of %v, and the kernel takes %s%s", a.Type, describe(p), a.retypeAdvice(p.Element))
	case a.Form != In && !a.IsOutput(), p.Element != 0:
		return nil
	case known && want.Bits() > 8 && a.Type != hal.Uint8 && !reads(want, a.Type):
		return fmt.Errorf("it holds %v, and the kernel takes %s; convert it, or pass raw bytes or u8 to reinterpret it", a.Type, describe(p))
	}
	return nil
}

// hasElement is the rule of command.Tensor. Triton passes the floats of 8 bits that
// a chip lacks as integers, so a pointer to those takes any type that is so narrow.
func (a *Arg) hasElement(want hal.ElementType) bool {
	return a.Type.Matches(want) || a.Form != Scalar && want == hal.Signless8 && a.Type.Bits() <= 8
}

// retypeAdvice says how the argument's file can be given another type, if it has a file.
func (a *Arg) retypeAdvice(want hal.ElementType) string {
	in := cmp.Or(a.source, a.expected)
	if in == nil || in.path == "" {
		return ""
	}
	return fmt.Sprintf("; to take the file as that type, write %v=@%s", want, in.path)
}

// reads reports whether a kernel that declares want makes sense of have. Signs
// may differ, and 16-bit floats often travel as integers.
func reads(want, have hal.ElementType) bool {
	if have = element.Part(have); want.IsFloat() && have.IsFloat() {
		return want == have
	}
	// OpenCL has no narrower float than half, so those travel as integers too.
	return element.Width(want) == element.Width(have) && (want.IsFloat() == have.IsFloat() || want.Bits() <= 16)
}

// elementOf returns the type of a scalar, or of what a pointer points to, if the file records it.
func elementOf(p hal.Param) (hal.ElementType, bool) {
	if p.Element != 0 {
		return p.Element, true
	}
	name, pointer := strings.CutSuffix(p.Type, "*")
	if pointer {
		name = strings.TrimRight(name, "0123456789") // a vector's length
	}
	t, known := sourceTypes[name]
	return t, known
}

// describe says what a parameter is, and how to write it.
func describe(p hal.Param) string {
	t, known := elementOf(p)
	switch {
	case p.Kind == hal.ParamShared:
		return "workgroup memory (lds:BYTES)"
	case p.Kind == hal.ParamBuffer && known:
		return fmt.Sprintf("a buffer of %v (in:, out:, inout:, expect: or null)", t)
	case p.Kind == hal.ParamBuffer:
		return "a buffer (in:, out:, inout:, expect: or null)"
	case p.Kind == hal.ParamUntyped && p.Size == pointerBytes:
		return "a buffer or a value of 8 bytes"
	case known:
		return fmt.Sprintf("a scalar (%v:NUMBER)", t)
	case p.Size == 1, p.Size == 2, p.Size == 4, p.Size == 8:
		return fmt.Sprintf("a value of %d bits (such as u%[1]d:NUMBER)", 8*p.Size)
	}
	return fmt.Sprintf("a value of %d bytes (hex:DIGITS)", p.Size)
}

func usage(kernel hal.FunctionInfo) string {
	if len(kernel.Params) == 0 {
		return kernel.Name + " takes no arguments."
	}
	lines := []string{kernel.Name + " takes:"}
	for i, p := range kernel.Params {
		lines = append(lines, fmt.Sprintf("  %d  %s: %s", i, cmp.Or(strings.TrimSpace(p.Type+" "+p.Name), "unnamed"), describe(p)))
	}
	return strings.Join(lines, "\n")
}
