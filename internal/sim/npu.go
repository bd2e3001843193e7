package sim

import (
	"syscall"

	"github.com/gohal/gohal/internal/amd/kfd"
)

// AccelPathPrefix starts the paths of the device nodes of NPUs.
const AccelPathPrefix = "/dev/accel/accel"

const npuPath = AccelPathPrefix + "0"

// npuGetInfo is DRM_IOCTL_AMDXDNA_GET_INFO as ROCr 6.3 numbers it, which is one more than in Linux's header.
const npuGetInfo kfd.Request = 0xc0106448

// npuIoctl does just enough for ROCr to make an agent of the NPU: queries succeed, and report nothing.
func npuIoctl(req kfd.Request) error {
	if req != npuGetInfo {
		return refuse(syscall.ENOTTY, "%s has no ioctl %#x", npuPath, uint32(req))
	}
	return nil
}
