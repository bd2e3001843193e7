package triton

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
)

const pointerBytes = 8

// Params returns the parameters that a caller supplies, which are zero if the kernel
// has no IR beside it. It checks that the JSON and the IR are those of the code,
// since another variant's would give wrong results.
func (k *Kernel) Params(code *hal.FunctionInfo) ([]Param, error) {
	if err := k.checkLaunch(code); err != nil {
		return nil, input.Damaged("%q is not the JSON of %q: %w", k.Path+".json", k.CodePath(), err)
	}
	own := code.Params[:len(code.Params)-len(k.Scratch)]
	params, err := k.signature()
	if params == nil {
		return make([]Param, len(own)), err
	}
	if err := checkSignature(params, own); err != nil {
		return nil, input.Damaged("%q is not the IR of %q: %w", k.Path+".ttir", k.CodePath(), err)
	}
	return params, nil
}

func (k *Kernel) checkLaunch(code *hal.FunctionInfo) error {
	// Triton gives an AMD kernel its one size as its largest. CUDA's largest may be more.
	items := k.GroupItems()
	if k.WarpSize != code.WavefrontSize || items > code.MaxGroupItems || k.Backend == HIP && items < code.MaxGroupItems {
		return fmt.Errorf("it has %d warps of %d, and the code is for %d work-items in warps of %d",
			k.Warps, k.WarpSize, code.MaxGroupItems, code.WavefrontSize)
	}
	own := len(code.Params) - len(k.Scratch)
	if own < 0 || slices.ContainsFunc(code.Params[own:], func(p hal.Param) bool { return !canBePointer(p) }) {
		return fmt.Errorf("the code's parameters do not end in %d pointers to scratch memory", len(k.Scratch))
	}
	return nil
}

func canBePointer(p hal.Param) bool { return p.Size == pointerBytes && p.Kind != hal.ParamValue }

func checkSignature(params []Param, code []hal.Param) error {
	if len(params) != len(code) {
		return fmt.Errorf("it has %d parameters, and the code %d", len(params), len(code))
	}
	for i, p := range params {
		fits := canBePointer(code[i])
		if !p.IsPointer {
			fits = p.Element == 0 || code[i].Kind != hal.ParamBuffer && p.Element.Bits() == 8*int(code[i].Size)
		}
		if !fits {
			return fmt.Errorf("parameter %d is %s, and the code has a %v of %d bytes", i, p.Type, code[i].Kind, code[i].Size)
		}
	}
	return nil
}
