//go:build !linux

package shim

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/sim"
)

func install(ffi.Library, *sim.Machine) error {
	return &hal.UnsupportedError{Feature: "ROCr", Need: "Linux"}
}
