package kernelarg

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/element"
	"github.com/gohal/gohal/tools/halctl/internal/npy"
)

const pointerBytes = 8

// sourceTypes has our names for those that OpenCL's compiler records.
var sourceTypes = map[string]string{
	"char": "i8", "short": "i16", "int": "i32", "long": "i64",
	"uchar": "u8", "ushort": "u16", "uint": "u32", "ulong": "u64",
	"half": "f16", "float": "f32", "double": "f64",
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
	case !fits, a.Form == Scalar && known && !reads(want, a.Type):
		return fmt.Errorf("the kernel takes %s here", describe(p))
	case a.Form != In && !a.IsOutput():
		return nil
	case known && want.Size() > 1 && a.Type != element.Byte && !reads(want, a.Type):
		return fmt.Errorf("it holds %v, and the kernel takes %s; convert it, or pass raw bytes or u8 to reinterpret it", a.Type, describe(p))
	}
	return nil
}

// reads reports whether a kernel that declares want makes sense of have. Signs
// may differ, and 16-bit floats often travel as integers.
func reads(want, have element.Type) bool {
	if have.Stored.Kind == npy.Complex {
		have = element.Of(npy.Float, have.Size()/2)
	}
	if want.IsFloat() && have.IsFloat() {
		return want == have
	}
	return want.Size() == have.Size() && (want.IsFloat() == have.IsFloat() || want.Size() == 2)
}

// elementOf returns the type of a scalar, or of what a pointer points to, if the file records it.
func elementOf(p hal.Param) (element.Type, bool) {
	name, pointer := strings.CutSuffix(p.Type, "*")
	if pointer {
		name = strings.TrimRight(name, "0123456789") // a vector's length
	}
	return element.Lookup(sourceTypes[name])
}

// describe says what a parameter is, and how to write it.
func describe(p hal.Param) string {
	t, known := elementOf(p)
	switch {
	case p.Kind == hal.ParamShared:
		return "workgroup memory (lds:BYTES)"
	case p.Kind == hal.ParamBuffer && known:
		return fmt.Sprintf("a buffer of %v (in:, out:, inout: or null)", t)
	case p.Kind == hal.ParamBuffer:
		return "a buffer (in:, out:, inout: or null)"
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
