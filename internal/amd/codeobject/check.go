package codeobject

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/base/input"
)

// readKernels refuses only damage. What one kernel needs beyond a device's or the driver's
// abilities is refused when that kernel is looked up or launched, so the others still run.
//
// Metadata that people write is often incomplete or inconsistent, as neither runtime minds:
// ROCr reads only the descriptors, and HIP checks no field against another.
func (f *file) readKernels(info *Info) error {
	documents, err := f.metadataNotes()
	if err != nil {
		return err
	}
	decoded, err := decodeMetadata(documents)
	if err != nil {
		return err
	}
	// The header decides the target, as in ROCr. The metadata only names a processor that the table lacks.
	if id, err := target.Parse(decoded.target); err == nil && !id.Processor.Chip().Listed() && !info.Target.Processor.Chip().Listed() {
		info.Target.Processor = id.Processor
	}
	kernels := decoded.kernels
	info.PrintfFormats = decoded.printf
	info.Kernels, info.kernelIndex = kernels[:0], make(map[string]int, len(kernels))
	for _, k := range kernels {
		f.completeNames(&k)
		info.addKernel(k)
	}
	f.addUndescribed(info)
	if err := input.Limit("the number of kernels", uint64(len(info.Kernels)), maxKernels); err != nil {
		return err
	}
	for i := range info.Kernels {
		if err := f.completeKernel(&info.Kernels[i]); err != nil {
			return fmt.Errorf("kernel %.200q: %w", info.Kernels[i].Name, err)
		}
	}
	return nil
}

// completeNames derives a kernel's name from its symbol, or the reverse, if only one is of use.
func (f *file) completeNames(k *Kernel) {
	if k.Name == "" {
		k.Name = strings.TrimSuffix(k.Symbol, descriptorSuffix)
	}
	if !f.hasDescriptor(k.Symbol) && f.hasDescriptor(k.Name+descriptorSuffix) {
		k.Symbol = k.Name + descriptorSuffix
	}
}

// addKernel lists a kernel. As in HIP, it replaces an earlier one of the same name.
func (in *Info) addKernel(k Kernel) {
	switch earlier := in.Kernel(k.Name); {
	case earlier == nil:
		in.kernelIndex[k.Name] = len(in.Kernels)
		in.Kernels = append(in.Kernels, k)
	case earlier.Symbol != k.Symbol: // The linker keeps the first copy of a template's kernel, but the notes of every input.
		*earlier = k
	}
}

// addUndescribed lists the kernels that have a descriptor and no metadata, which ROCr can launch.
func (f *file) addUndescribed(info *Info) {
	described := make(map[string]bool, len(info.Kernels))
	for i := range info.Kernels {
		described[info.Kernels[i].Symbol] = true
	}
	for _, s := range f.dynamic {
		name := strings.TrimSuffix(s.name, descriptorSuffix)
		if !described[s.name] && f.hasDescriptor(s.name) && info.Kernel(name) == nil {
			info.addKernel(Kernel{Name: strings.Clone(name), Symbol: strings.Clone(s.name), Kind: KernelNormal})
		}
	}
}

func (f *file) completeKernel(k *Kernel) error {
	if err := f.readDescriptor(k); err != nil {
		return err
	}
	if k.MaxWorkgroupSize == 0 {
		k.MaxWorkgroupSize = chip.MaxGroupItems
	}
	if slices.Contains(k.RequiredWorkgroupSize[:], 0) {
		k.RequiredWorkgroupSize = [3]uint32{}
	}
	k.KernargAlign = powerOfTwoAlign(k.KernargAlign)
	return k.completeArgs()
}

// powerOfTwoAlign rounds an alignment up to a power of two, which is safe since it is a lower bound.
func powerOfTwoAlign(align uint32) uint32 { return 1 << min(bits.Len32(max(align, 1)-1), 31) }
