package shim

import "structs"

// This file mirrors libdrm's amdgpu.h and drm.h, and libc's elf.h.

// The kinds of handle to a buffer.
const (
	handleKMS    = 1
	handleDMABuf = 2
)

// The parts of the number of a driver's ioctl.
const (
	commandBase      = 0x40
	commandReadWrite = 3<<30 | 'd'<<8
	commandSizeShift = 16
)

// gpuInfo is amdgpu_gpu_info.
type gpuInfo struct {
	_          structs.HostLayout
	DeviceID   uint32
	_          [2]uint32
	Family     uint32
	Flags      uint64
	_          [12]uint32
	CounterKHz uint32
	_          [85]uint32
}

// importResult is amdgpu_bo_import_result.
type importResult struct {
	_      structs.HostLayout
	Buffer uintptr
	Size   uint64
}

// auxEntry asks getauxval for the program's entry point.
const auxEntry = 9
