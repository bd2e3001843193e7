package rig

import (
	_ "embed"
)

//go:generate go run ../kernelgen -targets gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1151,gfx1201 -bundle -o kernels/calls.hipfb kernels/calls.cl -cl-std=CL2.0 -mcode-object-version=5

// Calls is the bundle of kernels/calls.cl.
//
//go:embed kernels/calls.hipfb
var Calls []byte
