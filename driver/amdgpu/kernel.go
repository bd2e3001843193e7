package amdgpu

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/amd/codeobject/support"
	"github.com/gohal/gohal/internal/amd/hsa"
)

const (
	// absent is the offset of a hidden argument that a kernel does not have.
	absent = ^uint32(0)
	// HSA aligns arguments to 16 bytes at least.
	leastArgumentAlign = 16
)

// kernel is a kernel's launch ABI.
type kernel struct {
	info hal.FunctionInfo
	// objects holds the descriptor's address on each GPU.
	objects []uint64
	// argumentBytes includes the hidden arguments. Most kernels declare only
	// the first few of those, and read nothing after usedBytes.
	argumentBytes, usedBytes, argumentAlign uint32

	// isPlain is set if the kernel reads only the caller's arguments, and has no scratch.
	isPlain bool
	// hidden lists the hidden arguments that depend on the launch.
	hidden []hiddenArg
	// block is where they start, if all lie as compilers of version 5 place them.
	block        uint32
	countOffsets [3]uint32
	queueOffset  uint32
	// gridInfoOffset is that of the pointer to a cooperative launch's barrier.
	gridInfoOffset uint32
	// ownDynamicLDS is the part of info.SharedBytes that the code takes for dynamic.
	ownDynamicLDS uint32
	// services is nil unless the kernel may use printf, assert or malloc.
	services *support.Services

	metadata *codeobject.Kernel
	source   *source
	device   *device
}

var (
	_ hsa.Function            = (*kernel)(nil)
	_ hal.OccupancyCalculator = (*kernel)(nil)
)

// hiddenArg is a field that takes the value of one of [support.LaunchArgs].
type hiddenArg struct {
	offset      uint32
	size, value uint8
}

// standardHidden holds those values' places in the block of code object version 5.
var standardHidden = []hiddenArg{
	{0, 4, 0}, {4, 4, 1}, {8, 4, 2}, {12, 2, 3}, {14, 2, 4}, {16, 2, 5},
	{40, 8, 6}, {48, 8, 7}, {56, 8, 8}, {64, 2, 9}, {120, 4, 10},
}

const standardBlockBytes = 256

// findBlock returns the offset of the standard block, if the kernel has one.
func (k *kernel) findBlock() uint32 {
	start := k.argumentBytes - standardBlockBytes
	if len(k.hidden) == 0 || k.argumentBytes < k.info.ArgumentBytes+standardBlockBytes {
		return absent
	}
	for _, h := range k.hidden {
		if h.offset -= start; h != standardHidden[h.value] {
			return absent
		}
	}
	return start
}

// putHidden fills in the hidden arguments, which are zero so far.
func (k *kernel) putHidden(args []byte, l *hal.Launch) {
	if k.block == absent {
		k.putEachHidden(args, l)
		return
	}
	block, le := (*[standardBlockBytes]byte)(args[k.block:]), binary.LittleEndian
	for axis := range 3 {
		le.PutUint32(block[4*axis:], l.Groups[axis])
		le.PutUint16(block[12+2*axis:], uint16(l.Size[axis]))
		le.PutUint32(block[40+8*axis:], l.Offset[axis])
	}
	block[64] = l.Dimensions
	if k.usedBytes > k.block+120 {
		le.PutUint32(block[120:], k.ownDynamicLDS+l.SharedBytes)
	}
}

func (k *kernel) putEachHidden(args []byte, l *hal.Launch) {
	values := [...]uint32{
		l.Groups[0], l.Groups[1], l.Groups[2], l.Size[0], l.Size[1], l.Size[2],
		l.Offset[0], l.Offset[1], l.Offset[2], uint32(l.Dimensions), k.ownDynamicLDS + l.SharedBytes,
	}
	for _, h := range k.hidden {
		switch value := values[h.value]; {
		case h.size >= 4:
			binary.LittleEndian.PutUint32(args[h.offset:], value)
		case h.size >= 2:
			binary.LittleEndian.PutUint16(args[h.offset:], uint16(value))
		case h.size == 1:
			args[h.offset] = byte(value)
		}
	}
}

// Info implements [hal.Function].
func (k *kernel) Info() hal.FunctionInfo { return k.info }

// Descriptors implements [hsa.Function].
func (k *kernel) Descriptors() []uint64 { return slices.Clone(k.objects) }

// Occupancy implements [hal.OccupancyCalculator].
func (k *kernel) Occupancy(groupItems, sharedBytes uint32) (hal.Occupancy, error) {
	return k.metadata.Occupancy(k.device.chip, groupItems, k.ownDynamicLDS+sharedBytes), nil
}

// newKernel works out how to launch a kernel that package support has passed. Export is set if it is IREE's.
func newKernel(metadata *codeobject.Kernel, export *container.Export, stackBytes uint32) *kernel {
	k := &kernel{
		info: hal.FunctionInfo{
			Name: metadata.Name, ArgumentBytes: metadata.ExplicitSize(),
			GroupSize: metadata.RequiredWorkgroupSize, MaxGroupItems: metadata.MaxWorkgroupSize,
			SharedBytes: metadata.GroupSegmentSize, PrivateBytes: metadata.PrivateSegmentSize, WavefrontSize: metadata.WavefrontSize,
			VectorRegisters: metadata.VGPRs, ScalarRegisters: metadata.SGPRs,
		},
		metadata:      metadata,
		argumentAlign: max(metadata.KernargAlign, leastArgumentAlign),
		countOffsets:  [3]uint32{absent, absent, absent}, queueOffset: absent, gridInfoOffset: absent,
	}
	for i := range metadata.Args {
		k.addArg(&metadata.Args[i])
	}
	if export != nil {
		k.useExport(export)
	}
	k.argumentBytes = max(metadata.KernargSize, k.info.ArgumentBytes)
	if metadata.DynamicStack {
		k.info.PrivateBytes = min(k.info.PrivateBytes+stackBytes, support.MaxScratchBytes)
	}
	if k.block, k.usedBytes = k.findBlock(), k.argumentBytes; k.block != absent {
		k.usedBytes = 0
		for _, arg := range metadata.Args {
			k.usedBytes = max(k.usedBytes, arg.Offset+arg.Size, k.info.ArgumentBytes)
		}
	}
	k.isPlain = k.usedBytes <= k.info.ArgumentBytes && len(k.hidden) == 0 && k.queueOffset == absent && k.info.PrivateBytes == 0
	return k
}

// describe and describeGrid fill in a dispatch packet, but for its header, arguments and signal.
// Apart, each is inlined.
func (k *kernel) describe(packet *aql.Dispatch, gpu int, l *hal.Launch) {
	packet.PrivateSegmentSize, packet.GroupSegmentSize = k.info.PrivateBytes, k.info.SharedBytes+l.SharedBytes
	packet.KernelObject = k.objects[gpu]
}

func describeGrid(packet *aql.Dispatch, l *hal.Launch) {
	x, y, z := l.Size[0], l.Size[1], l.Size[2]
	packet.WorkgroupSize[0], packet.WorkgroupSize[1], packet.WorkgroupSize[2] = uint16(x), uint16(y), uint16(z)
	packet.GridSize[0], packet.GridSize[1], packet.GridSize[2] = l.Groups[0]*x, l.Groups[1]*y, l.Groups[2]*z
}

// lanes returns the size of the kernel's waves, which old metadata does not state.
func (k *kernel) lanes() uint32 {
	const widest = 64
	return cmp.Or(k.info.WavefrontSize, widest)
}

// waveBytes returns the scratch memory of one wave.
func (k *kernel) waveBytes() uint64 { return uint64(k.info.PrivateBytes) * uint64(k.lanes()) }

func (k *kernel) addArg(arg *codeobject.Arg) {
	kind, explicit := support.ParamKinds[arg.Kind]
	switch value := slices.Index(support.LaunchArgs, arg.Kind); {
	case explicit:
		k.info.Params = append(k.info.Params, hal.Param{
			Name: arg.Name, Type: arg.TypeName, Kind: kind, Offset: arg.Offset, Size: arg.Size, Align: arg.PointeeAlign,
			ReadOnly: arg.Const || arg.ActualAccess == codeobject.ReadOnly || arg.AddressSpace == "constant", Restrict: arg.Restrict,
		})
	case value >= 0:
		k.hidden = append(k.hidden, hiddenArg{offset: arg.Offset, size: uint8(min(arg.Size, wordBytes)), value: uint8(value)})
		if value < len(k.countOffsets) && arg.Size >= 4 {
			k.countOffsets[value] = arg.Offset
		}
	case arg.Kind == codeobject.HiddenQueuePtr:
		k.queueOffset = arg.Offset
	case arg.Kind == codeobject.HiddenMultigridSyncArg && arg.Size == wordBytes:
		k.gridInfoOffset = arg.Offset
	}
}

// useExport takes the ABI from an IREE executable: pointers, then 32-bit constants.
func (k *kernel) useExport(export *container.Export) {
	info := &k.info
	info.Params, info.ArgumentBytes = nil, 0
	add := func(p hal.Param) {
		p.Offset = info.ArgumentBytes
		info.Params, info.ArgumentBytes = append(info.Params, p), p.Offset+p.Size
	}
	for i, flags := range export.Bindings {
		add(hal.Param{Name: fmt.Sprintf("binding%d", i), Kind: hal.ParamBuffer, Size: wordBytes, ReadOnly: flags&container.BindingReadOnly != 0})
	}
	for i := range export.ConstantCount {
		add(hal.Param{Name: fmt.Sprintf("constant%d", i), Kind: hal.ParamValue, Size: 4})
	}
	info.GroupSize, k.ownDynamicLDS = export.WorkgroupSize, export.DynamicLDS
	info.SharedBytes = uint32(min(uint64(info.SharedBytes)+uint64(export.DynamicLDS), uint64(absent)))
}
