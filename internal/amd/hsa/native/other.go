//go:build !linux

package native

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// Open fails, as only Linux has the kernel's interface.
func Open(kfd.System) (hsa.Runtime, error) {
	return nil, &hal.UnsupportedError{Feature: "the native runtime", Need: "Linux"}
}

// Release has nothing to release.
func Release(kfd.System) error { return nil }
