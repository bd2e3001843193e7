package codeobject

import (
	"debug/elf"
	"strings"

	"github.com/gohal/gohal/internal/base/input"
)

const (
	descriptorSize = 64 // and its alignment
	entryAlign     = 256

	propertyWave32       = 1 << 10
	propertyDynamicStack = 1 << 11
)

// descriptor is kernel_descriptor_t of LLVM's AMDHSAKernelDescriptor.h, which the hardware reads.
type descriptor struct {
	GroupSegmentSize   uint32
	PrivateSegmentSize uint32
	KernargSize        uint32
	_                  [4]byte
	EntryOffset        int64 // from the descriptor
	_                  [20]byte
	_                  uint32
	Resources          uint32 // COMPUTE_PGM_RSRC1
	_                  uint32
	Properties         uint16
	_                  [6]byte
}

// hasDescriptor reports whether the code object exports a kernel descriptor by that name.
func (f *file) hasDescriptor(name string) bool {
	_, exported := f.objects[name]
	return exported && strings.HasSuffix(name, descriptorSuffix)
}

// readDescriptor completes k from its descriptor.
func (f *file) readDescriptor(k *Kernel) error {
	if !f.hasDescriptor(k.Symbol) {
		return input.Damaged("its symbol %.200q is not an exported kernel descriptor", k.Symbol)
	}
	s := f.objects[k.Symbol]
	offset, ok := f.fileOffset(s.value, descriptorSize)
	if !ok || s.value%descriptorSize != 0 {
		return input.Damaged("its descriptor at %#x is misaligned or not in the file", s.value)
	}
	d, err := input.Record[descriptor](f.r, offset, "its descriptor")
	if err != nil {
		return err
	}
	k.DescriptorOffset, k.EntryOffset = s.value, s.value+uint64(d.EntryOffset)
	if code := f.segmentAt(k.EntryOffset, 4); code == nil || code.Flags&elf.PF_X == 0 || k.EntryOffset%entryAlign != 0 {
		return input.Damaged("its entry point %#x is misaligned or outside the code", k.EntryOffset)
	}
	// In assembly source the two are written apart, and may differ. HIP goes by the
	// metadata and ROCr by the descriptor, so the larger size serves code tested on either.
	k.GroupSegmentSize = max(k.GroupSegmentSize, d.GroupSegmentSize)
	k.PrivateSegmentSize = max(k.PrivateSegmentSize, d.PrivateSegmentSize)
	k.KernargSize = max(k.KernargSize, d.KernargSize)
	k.Resources = d.Resources
	k.DynamicStack = k.DynamicStack || d.Properties&propertyDynamicStack != 0
	k.WavefrontSize = 64
	if d.Properties&propertyWave32 != 0 {
		k.WavefrontSize = 32
	}
	return nil
}
