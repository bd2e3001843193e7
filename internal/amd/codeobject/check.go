package codeobject

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/base/input"
)

// readKernels refuses only damage. What one kernel needs beyond a device's or the driver's
// abilities is refused when that kernel is looked up or launched, so the others still run.
func (f *file) readKernels(info *Info) error {
	documents, err := f.metadataNotes()
	if err != nil {
		return err
	}
	// Without metadata, a code object can still hold variables.
	if len(documents) == 0 && slices.ContainsFunc(f.dynamic, isDescriptor) {
		return input.Unsupported("the code object has kernels, but no metadata note for their arguments; assembly source needs an .amdgpu_metadata block")
	}
	kernels, named, err := decodeMetadata(documents)
	if err != nil {
		return err
	}
	// The header decides the target, as in ROCr. The metadata only names a processor that the table lacks.
	if id, err := target.Parse(named); err == nil && !id.Processor.Chip().Listed() && !info.Target.Processor.Chip().Listed() {
		info.Target.Processor = id.Processor
	}
	info.Kernels, info.kernelIndex = kernels[:0], make(map[string]int, len(kernels))
	for _, k := range kernels {
		if first := info.Kernel(k.Name); first != nil {
			// The linker keeps one copy of a template's kernel, but the notes of every input.
			if first.Symbol == k.Symbol {
				continue
			}
			return input.Damaged("two kernels are named %.200q", k.Name)
		}
		if err := f.checkKernel(&k); err != nil {
			return fmt.Errorf("kernel %.200q: %w", k.Name, err)
		}
		info.kernelIndex[k.Name] = len(info.Kernels)
		info.Kernels = append(info.Kernels, k)
	}
	return nil
}

func (f *file) checkKernel(k *Kernel) error {
	if err := f.readDescriptor(k); err != nil {
		return err
	}
	if k.MaxWorkgroupSize == 0 {
		return input.Damaged("it has no maximum workgroup size")
	}
	if size := k.RequiredWorkgroupSize; size != [3]uint32{} && slices.Contains(size[:], 0) {
		return input.Damaged("it requires workgroups of size %v, which are empty", size)
	}
	// The alignment is a lower bound, so any number can be rounded up to a power of two.
	k.KernargAlign = 1 << min(bits.Len32(max(k.KernargAlign, 1)-1), 31)
	return k.checkArgs()
}

func (k *Kernel) checkArgs() error {
	fits := func(a Arg) bool { return input.Within(uint64(a.Offset), uint64(a.Size), uint64(k.KernargSize)) }
	// LLVM lists the whole hidden block even when a front end has asked for a shorter one.
	k.Args = slices.DeleteFunc(k.Args, func(a Arg) bool { return a.Kind.Hidden() && !fits(a) })
	for i, a := range k.Args {
		switch {
		case !fits(a):
			return input.Damaged("argument %d (%d bytes at %d) ends beyond the kernarg size %d", i, a.Size, a.Offset, k.KernargSize)
		case a.Kind == ArgGlobalBuffer && a.Size != 8, a.Kind == ArgDynamicSharedPointer && a.Size != 4 && a.Size != 8:
			return input.Damaged("argument %d is a %s of %d bytes", i, a.Kind, a.Size)
		case a.Kind == ArgDynamicSharedPointer && bits.OnesCount32(a.PointeeAlign) > 1:
			return input.Damaged("argument %d has pointee alignment %d, which is no power of two", i, a.PointeeAlign)
		}
	}
	return checkDisjoint(k.Args)
}

func checkDisjoint(args []Arg) error {
	byPlace := func(a, b Arg) int { return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Size, b.Size)) }
	if !slices.IsSortedFunc(args, byPlace) {
		args = slices.SortedFunc(slices.Values(args), byPlace)
	}
	var end uint32
	for _, a := range args {
		if a.Offset < end {
			return input.Damaged("two arguments overlap at offset %d", a.Offset)
		}
		end = a.Offset + a.Size
	}
	return nil
}
