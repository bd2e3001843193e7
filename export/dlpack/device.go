package dlpack

import (
	"fmt"
	"math"
	"strings"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
)

// DeviceType is a kind of memory, as a DLDeviceType.
type DeviceType int32

// The device types that can be exported and imported.
const (
	// CPU is ordinary host memory, and all memory of the local driver.
	CPU DeviceType = 1
	// CUDA is an NVIDIA GPU's memory, and CUDAHost is host memory pinned for one.
	CUDA     DeviceType = 2
	CUDAHost DeviceType = 3
	// ROCm is an AMD GPU's memory, and ROCmHost is host memory pinned for one.
	ROCm     DeviceType = 10
	ROCmHost DeviceType = 11
	// Extension is the device memory of any other driver.
	Extension DeviceType = 12
)

var deviceNames = map[DeviceType]string{
	CPU: "cpu", CUDA: "cuda", CUDAHost: "cuda-host", ROCm: "rocm", ROCmHost: "rocm-host", Extension: "extension",
}

// String returns the type's name.
func (t DeviceType) String() string {
	if name, known := deviceNames[t]; known {
		return name
	}
	return fmt.Sprintf("device type %d", int32(t))
}

func (t DeviceType) check() error {
	if _, known := deviceNames[t]; !known {
		return &hal.UnsupportedError{Feature: fmt.Sprintf("memory of %v", t), Need: "a copy to the CPU"}
	}
	return nil
}

func (t DeviceType) onHost() bool { return t == CPU || t == CUDAHost || t == ROCmHost }

// Device says where a tensor lies.
type Device struct {
	Type DeviceType
	// ID is 0 for host memory. An export of a GPU's memory has its
	// [hal.GPUInfo.Ordinal], which is HIP's number for it too unless a mask that
	// only HIP reads, such as HIP_VISIBLE_DEVICES, is set. An import ignores it:
	// the address tells the GPU.
	ID int
}

// deviceTypes returns what DLPack calls a device's own memory, and its pinned memory.
func deviceTypes(info *hal.DeviceInfo) (own, pinned DeviceType) {
	switch target := info.GPUs[0].Target; {
	case strings.HasPrefix(target, "gfx"):
		return ROCm, ROCmHost
	case strings.HasPrefix(target, "sm_"):
		return CUDA, CUDAHost
	case info.ID == "local":
		return CPU, CPU
	}
	return Extension, CPU
}

// place returns the device that an export of memory names, which is asked unless
// that is zero, and the handle that has the address for it.
func place(info *hal.DeviceInfo, memory buffer.Params, asked Device) (Device, export.Type, error) {
	own, pinned := deviceTypes(info)
	natural, handle := Device{Type: own}, export.DevicePointer
	if memory.Type == hal.HostPinned {
		natural.Type, handle = pinned, export.HostPointer
	} else if own != CPU {
		natural.ID = info.GPUs[memory.GPU].Ordinal
	}
	switch {
	case asked == Device{}:
		return natural, handle, nil
	case asked.ID < 0 || asked.ID > math.MaxInt32:
		return asked, "", fmt.Errorf("%w: the device id %d", hal.ErrOutOfRange, asked.ID)
	case asked.Type == natural.Type:
		return asked, handle, nil
	case asked.Type == CPU && memory.Type != hal.DeviceLocal:
		return asked, export.HostPointer, nil
	}
	return asked, "", fmt.Errorf("%w: %v memory of %s is %v, not %v", hal.ErrMemoryType, memory.Type, info.ID, natural.Type, asked.Type)
}
