package executable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/amd/codeobject/support"
	"github.com/gohal/gohal/internal/triton"
)

func (in *Inspection) readTriton(source *tritonSource) error {
	kernels, err := triton.Find(context.Background(), source.files, source.paths)
	if err != nil {
		return err
	}
	kernels = slices.DeleteFunc(kernels, func(k *triton.Kernel) bool { return k.Backend != triton.HIP })
	if len(kernels) == 0 {
		return fmt.Errorf("%w: they are all for NVIDIA's GPUs, and only AMD's code can be inspected", hal.ErrIncompatible)
	}
	catalogs, groups := triton.Catalogs(kernels), make(map[string]int)
	for _, k := range kernels {
		in.targets = append(in.targets, k.Target)
		if name := catalogs[k.Target].Name(k); groups[name] == 0 {
			groups[name] = len(groups) + 1
		}
	}
	in.format = "triton"
	in.objects = func(yield func(Object, error) bool) {
		for _, k := range kernels {
			name := catalogs[k.Target].Name(k)
			object, err := tritonObject(k, name)
			object.Name, object.Target, object.Group = k.CodePath(), k.Target, groups[name]-1
			if !yield(object, err) {
				return
			}
		}
	}
	return nil
}

// tritonObject describes the code of k, whose function has that name.
func tritonObject(k *triton.Kernel, name string) (Object, error) {
	object, err := readCode(k)
	if err != nil {
		return newObject(container.Listing{Entry: new(container.Entry)}), fmt.Errorf("%q: %w", k.CodePath(), err)
	}
	i := slices.IndexFunc(object.Kernels, func(kernel Kernel) bool { return kernel.Name == k.Symbol })
	if i < 0 || string(object.Kernels[i].processor) != k.Target {
		return object, fmt.Errorf("%w: %q does not hold the kernel %q for %.40q, as its JSON says", hal.ErrMalformed, k.CodePath(), k.Symbol, k.Target)
	}
	object.Kernels[i].Name = name
	return object, object.Kernels[i].addTriton(k)
}

func readCode(k *triton.Kernel) (object Object, err error) {
	code, err := k.Code()
	if err != nil {
		return object, err
	}
	in := new(Inspection)
	defer func() { err = errors.Join(err, in.Close()) }()
	if err := in.readFile(code); err != nil {
		return object, err
	}
	for object, err = range in.objects {
		break // Triton writes a bare code object.
	}
	return object, err
}

// addTriton completes what the code says of a kernel with what Triton's other files do.
func (k *Kernel) addTriton(from *triton.Kernel) error {
	code := hal.FunctionInfo{MaxGroupItems: k.MaxGroupItems, WavefrontSize: k.WavefrontSize}
	for _, a := range k.Arguments {
		code.Params = append(code.Params, hal.Param{Kind: support.ParamKinds[codeobject.ArgKind(a.Kind)], Size: a.Size})
	}
	params, err := from.Params(&code)
	if err != nil {
		return err
	}
	own, trailing := k.Arguments[:len(params):len(params)], k.Arguments[len(params):]
	for i, p := range params {
		own[i].Name, own[i].Type = cmp.Or(p.Name, own[i].Name), p.TypeAndDivisor()
	}
	for i, s := range from.Scratch {
		trailing[i].Name = s.Name
	}
	k.Arguments, k.Hidden = own, slices.Concat(trailing, k.Hidden)

	shared := uint64(k.SharedBytes) + uint64(from.SharedBytes)
	k.GroupSize, k.SharedBytes = [3]uint32{from.GroupItems(), 1, 1}, uint32(min(shared, math.MaxUint32))
	launched := *k.compiled
	launched.RequiredWorkgroupSize, launched.GroupSegmentSize = k.GroupSize, k.SharedBytes
	k.compiled = &launched

	refusal := from.Refusal
	if c := k.processor.Chip(); refusal == nil && c.Listed() && shared > uint64(c.LDSBytes) {
		refusal = tooMuchShared(shared, c.LDSBytes)
	}
	if refusal != nil {
		k.Refusal = refusal.Error()
	}
	return nil
}
