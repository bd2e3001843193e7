//go:build cgo

package main

import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/isa"
	"github.com/gohal/gohal/internal/sim/shim"
	"github.com/gohal/gohal/internal/sim/spec"
)

// gohalStartVGPU runs before the program's main. It reports whether the virtual GPU is in place.
//
//export gohalStartVGPU
func gohalStartVGPU() bool {
	device := cmp.Or(strings.TrimSpace(os.Getenv("GOHAL_DEVICE")), spec.Driver)
	err := start(device)
	if err != nil {
		fmt.Fprintf(os.Stderr, "libvgpu: GOHAL_DEVICE=%s: %v\n", device, err)
	}
	return err == nil
}

func start(device string) error {
	uri, err := driver.ParseURI(device)
	if err != nil {
		return err
	}
	config, err := spec.Parse(uri, "runtime")
	if err != nil {
		return err
	}
	if config.ExecOff {
		return fmt.Errorf("%w: exec=off needs a Go program's driver to say which kernels are the user's", hal.ErrUnsupported)
	}
	config.CheckEveryKernel = true
	if _, chosen := uri.Options["strict"]; !chosen {
		config.Lenient = true // Some of HIP relies on hardware being kinder than the HSA memory model.
	}
	lib, err := rocr.Load()
	if err != nil {
		return err
	}
	linked := ffi.Process.Func("hsa_init")
	if linked != 0 && linked != lib.Code().Func("hsa_init") {
		path, _ := linked.Origin()
		return fmt.Errorf("%w: the program uses %s and not %s; unset GOHAL_HSA_LIBRARY", hal.ErrInvalidArgument, path, lib.Path())
	}
	faults := reporter{codeObjects: uint64(lib.Code().Func("_amdgpu_r_debug"))}
	config.Intercept = faults.intercept
	if faults.machine, err = shim.Attach(lib, config); err != nil {
		return err
	}
	if err := keepLedger(faults.machine); err != nil {
		return err
	}
	if linked == 0 {
		// This may be a shell on the way to the program, whose forked children cannot call into Go.
		return nil
	}
	return shim.AttachProgram(faults.machine)
}

// reporter prints the machine's account of a fault, which says more than ROCr can.
type reporter struct {
	machine *sim.Machine
	told    atomic.Pointer[sim.Fault]
	// codeObjects is the address of ROCr's list of them.
	codeObjects uint64
}

// intercept looks after each ioctl, since ROCr learns of a fault when its wait for events ends.
func (r *reporter) intercept(_ kfd.Request, _ unsafe.Pointer, next func() error) error {
	err := next()
	if fault := r.machine.LastFault(); fault != nil && r.told.Swap(fault) != fault {
		fmt.Fprint(os.Stderr, r.describe(fault))
	}
	return err
}

// describe returns a line for the fault, and one for each frame of its source.
func (r *reporter) describe(fault *sim.Fault) string {
	text := fmt.Sprintln("libvgpu:", fault)
	stop, ok := errors.AsType[*isa.Fault](fault)
	if !ok || stop.PC == 0 {
		return text
	}
	for _, frame := range framesOf(&stop.Site, r.codeObjects) {
		text += fmt.Sprintln("libvgpu:   in", frame)
	}
	if stop.Earlier != nil {
		for _, frame := range framesOf(stop.Earlier, r.codeObjects) {
			text += fmt.Sprintln("libvgpu:   earlier in", frame)
		}
	}
	return text
}
