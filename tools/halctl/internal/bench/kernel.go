package bench

import (
	"context"
	_ "embed"
	"errors"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
)

//go:generate go run ../../../../internal/devtools/kernelgen -targets all -bundle -o kernels/add.hipfb kernels/add.cl
//go:generate go run ../../../../internal/devtools/kernelgen -targets gfx11-generic,gfx12-generic -bundle -o kernels/add.generic.hipfb kernels/add.cl -mcode-object-version=6 -w
//go:generate go run ../../../../internal/devtools/kernelgen -targets sm_70 -o kernels/add.ptx kernels/add.cl

var (
	//go:embed kernels/add.hipfb
	addBundle []byte
	//go:embed kernels/add.generic.hipfb
	addGeneric []byte // for chips that are newer than the compiler
	//go:embed kernels/add.ptx
	addPTX []byte
)

const kernelName = "add"

func addInGo(wg *hal.Workgroup) {
	if wg.ID[0] == 0 {
		local.Slice[uint32](wg, 0)[0] = local.Slice[uint32](wg, 1)[0] + local.Value[uint32](wg, 2)
	}
}

// loadKernel loads kernels/add.cl in the form that the device takes.
func loadKernel(ctx context.Context, dev *device.Device) (*executable.Executable, error) {
	switch {
	case dev.Accepts(hal.FormatGo):
		return dev.Load(ctx, executable.Go(local.Kernel(kernelName, addInGo,
			local.BufferParam[uint32]("out"), local.ReadOnlyParam[uint32]("in"), local.ValueParam[uint32]("value"))))
	case dev.Accepts(hal.FormatPTX):
		return dev.Load(ctx, executable.Bytes(addPTX))
	}
	exe, err := dev.Load(ctx, executable.Bytes(addBundle))
	if errors.Is(err, hal.ErrIncompatible) {
		if exe, genericErr := dev.Load(ctx, executable.Bytes(addGeneric)); genericErr == nil {
			return exe, nil
		}
	}
	return exe, err
}
