package codeobject

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/gohal/gohal/internal/base/input"
)

const (
	maxKernargSize  = 1 << 20
	maxKernargAlign = 1 << 16
	// maxWorkgroupSize is the most work-items that any processor runs in a workgroup.
	maxWorkgroupSize = 1024
)

func (f *file) readKernels(info *Info) error {
	documents, err := f.metadataNotes()
	if err != nil {
		return err
	}
	kernels, err := decodeMetadata(documents, &info.Target.Processor)
	if err != nil {
		return err
	}
	if info.Target.Processor == "" {
		return input.Unsupported("the ELF flags name a processor that this version of gohal does not know, and the metadata names none")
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
	if k.Kind != KernelNormal && k.Kind != KernelInit && k.Kind != KernelFini {
		return input.Unsupported("its kind is %.100q", k.Kind)
	}
	if err := k.checkWorkgroupSize(); err != nil {
		return err
	}
	if err := k.checkKernarg(); err != nil {
		return err
	}
	return f.readDescriptor(k)
}

func (k *Kernel) checkWorkgroupSize() error {
	if k.MaxWorkgroupSize == 0 {
		return input.Damaged("it has no maximum workgroup size")
	}
	if k.RequiredWorkgroupSize == [3]uint32{} {
		return nil
	}
	items := uint64(1)
	for _, n := range k.RequiredWorkgroupSize {
		if items *= uint64(n); items == 0 || items > maxWorkgroupSize {
			return input.Damaged("it requires workgroups of size %v, which no GPU runs", k.RequiredWorkgroupSize)
		}
	}
	return nil
}

func (k *Kernel) checkKernarg() error {
	if bits.OnesCount32(k.KernargAlign) != 1 {
		return input.Damaged("its kernarg alignment %d is no power of two", k.KernargAlign)
	}
	if err := cmp.Or(
		input.Limit("its kernarg size", uint64(k.KernargSize), maxKernargSize),
		input.Limit("its kernarg alignment", uint64(k.KernargAlign), maxKernargAlign),
	); err != nil {
		return err
	}
	fits := func(a Arg) bool { return input.Within(uint64(a.Offset), uint64(a.Size), uint64(k.KernargSize)) }
	// LLVM lists the whole hidden block even when a front end has asked for a shorter one.
	k.Args = slices.DeleteFunc(k.Args, func(a Arg) bool { return a.Kind.Hidden() && !fits(a) })
	for i, a := range k.Args {
		switch {
		case !fits(a):
			return input.Damaged("argument %d (%d bytes at %d) ends beyond the kernarg size %d", i, a.Size, a.Offset, k.KernargSize)
		case a.Kind == ArgGlobalBuffer && a.Size != 8, a.Kind == ArgDynamicSharedPointer && a.Size != 4 && a.Size != 8:
			return input.Damaged("argument %d is a %s of %d bytes", i, a.Kind, a.Size)
		case bits.OnesCount32(a.PointeeAlign) > 1:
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
