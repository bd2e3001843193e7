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
	_                  [3]uint32 // COMPUTE_PGM_RSRC3, 1 and 2
	Properties         uint16
	_                  [6]byte
}

// readDescriptor completes k from its descriptor, and checks that the two agree.
func (f *file) readDescriptor(k *Kernel) error {
	s, ok := f.objects[k.Symbol]
	if !ok || !strings.HasSuffix(k.Symbol, descriptorSuffix) {
		return input.Damaged("its symbol %.200q is not an exported kernel descriptor", k.Symbol)
	}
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
	k.DynamicStack = k.DynamicStack || d.Properties&propertyDynamicStack != 0
	return d.checkAgrees(k)
}

func (d *descriptor) checkAgrees(k *Kernel) error {
	wavefrontSize := uint32(64)
	if d.Properties&propertyWave32 != 0 {
		wavefrontSize = 32
	}
	disagree := func(what string, metadata, descriptor uint32) error {
		return input.Damaged("its %s is %d in the metadata and %d in the descriptor", what, metadata, descriptor)
	}
	switch {
	case k.GroupSegmentSize != d.GroupSegmentSize:
		return disagree("group segment size", k.GroupSegmentSize, d.GroupSegmentSize)
	case k.PrivateSegmentSize != d.PrivateSegmentSize:
		return disagree("private segment size", k.PrivateSegmentSize, d.PrivateSegmentSize)
	case k.WavefrontSize != wavefrontSize:
		return disagree("wavefront size", k.WavefrontSize, wavefrontSize)
	case d.KernargSize != 0 && k.KernargSize != d.KernargSize: // zero leaves it unspecified
		return disagree("kernarg size", k.KernargSize, d.KernargSize)
	default:
		return nil
	}
}
