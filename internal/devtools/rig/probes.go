package rig

import (
	_ "embed"

	"github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/hal"
)

//go:generate go run ../kernelgen -targets gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1151,gfx1201 -bundle -o kernels/probes.hipfb kernels/probes.cl -cl-std=CL2.0

// Probes is the bundle of kernels/probes.cl.
//
//go:embed kernels/probes.hipfb
var Probes []byte

// goAdd is the probe add, for the local driver.
var goAdd = local.Kernel("add", func(wg *hal.Workgroup) {
	target, source := local.Slice[uint32](wg, 0), local.Slice[uint32](wg, 1)
	for i := range wg.Size[0] {
		target[i] = source[i] + local.Value[uint32](wg, 2)
	}
}, local.BufferParam[uint32]("target"), local.ReadOnlyParam[uint32]("source"), local.ValueParam[uint32]("operand"))
