package kfd

import (
	"runtime"
	"structs"
	"unsafe"
)

// GPUInfoArgs asks a render node about its GPU. See [QueryDevice] and [QueryMemorySizes].
type GPUInfoArgs struct {
	_          structs.HostLayout
	Result     uint64 // address
	ResultSize uint32 // a longer answer is cut short
	Query      uint32
	_          [4]uint32
}

// Request returns [GPUInfo].
func (*GPUInfoArgs) Request() Request { return GPUInfo }

// The queries of [GPUInfoArgs] (AMDGPU_INFO_*).
const (
	InfoVRAMGTT = 0x14 // [MemorySizes]
	InfoDevice  = 0x16 // [DeviceInfo]
)

// MemorySizes are a GPU's heaps, in bytes (drm_amdgpu_info_vram_gtt).
type MemorySizes struct {
	_           structs.HostLayout
	VRAM        uint64 // on an APU, the carve-out
	VisibleVRAM uint64
	GTT         uint64
}

// DeviceInfo is the start of drm_amdgpu_info_device.
type DeviceInfo struct {
	_          structs.HostLayout
	DeviceID   uint32
	_          [3]uint32
	Family     uint32
	_          [2]uint32
	CounterKHz uint32
	_          [26]uint32
	Flags      uint64
}

// DeviceFlagAPU is the bit of [DeviceInfo].Flags that marks an integrated GPU (AMDGPU_IDS_FLAGS_FUSION).
const DeviceFlagAPU = 1

// QueryDevice describes the GPU of an open render node.
func QueryDevice(sys System, renderFD int) (DeviceInfo, error) {
	return query[DeviceInfo](sys, renderFD, InfoDevice)
}

// QueryMemorySizes returns the heaps of the GPU of an open render node.
func QueryMemorySizes(sys System, renderFD int) (MemorySizes, error) {
	return query[MemorySizes](sys, renderFD, InfoVRAMGTT)
}

func query[T DeviceInfo | MemorySizes](sys System, fd int, id uint32) (T, error) {
	var pin runtime.Pinner
	defer pin.Unpin()
	result := make([]T, 1)
	args := GPUInfoArgs{Result: Address(&pin, result), ResultSize: uint32(unsafe.Sizeof(result[0])), Query: id}
	err := Call(sys, fd, &args)
	return result[0], err
}
