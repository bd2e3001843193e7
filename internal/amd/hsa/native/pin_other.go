//go:build !linux

package native

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// PinBeside fails, as only Linux has the kernel's interface.
func PinBeside(kfd.System, []byte, hal.MemoryFlags, []uint32) (hal.Buffer, error) {
	return nil, &hal.UnsupportedError{Feature: "pinning memory", Need: "Linux"}
}
