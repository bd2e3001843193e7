package cts

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
)

// Newer versions of clang warn of local variables in a copy of each kernel that nothing calls.
//go:generate go run ../internal/devtools/kernelgen -targets all -bundle -o kernels/cts.hipfb kernels/cts.cl -cl-std=CL2.0 -Wno-error
//go:generate go run ../internal/devtools/kernelgen -targets sm_70 -o kernels/cts.ptx kernels/cts.cl -cl-std=CL2.0

var (
	//go:embed kernels/cts.cl
	kernelSource string
	//go:embed kernels/cts.hipfb
	amdgpuKernels string
	//go:embed kernels/cts.ptx
	ptxKernels string
)

// KernelSource returns the suite's kernels in OpenCL C 2.0. A driver with a
// format of its own compiles them for [Config.Kernels].
func KernelSource() string { return kernelSource }

// BuiltinKernels returns the suite's kernels in a format that d accepts:
// [hal.FormatGo], [hal.FormatPTX] or [hal.FormatHSACO]. Any other device is
// [hal.ErrIncompatible].
func BuiltinKernels(d *device.Device) (executable.Source, error) {
	switch err := d.Err(); {
	case err != nil:
		return executable.Source{}, err
	case d.Accepts(hal.FormatGo):
		return executable.Go(goKernels()...), nil
	case d.Accepts(hal.FormatPTX):
		return embedded("cts.ptx", ptxKernels), nil
	case d.Accepts(hal.FormatHSACO):
		return embedded("cts.hipfb", amdgpuKernels), nil
	default:
		return executable.Source{}, fmt.Errorf("%w: the suite has no kernels for the target %q; "+
			"compile cts.KernelSource and set Config.Kernels", hal.ErrIncompatible, d.Info().GPUs[0].Target)
	}
}

func embedded(name, image string) executable.Source {
	return executable.Reader(name, strings.NewReader(image), int64(len(image)))
}
