package inference

import (
	_ "embed" // for the compiled kernels

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
)

//go:generate go run ../../../../internal/devtools/kernelgen -targets all -bundle -o kernels.hipfb kernels.cl
//go:generate go run ../../../../internal/devtools/kernelgen -targets sm_70 -o kernels.ptx kernels.cl

// These are kernels.cl, compiled by clang for every AMD GPU and for NVIDIA's.
var (
	//go:embed kernels.hipfb
	amdgpuKernels []byte
	//go:embed kernels.ptx
	ptxKernels []byte
)

// goKernels has the names, parameters and grids of kernels.cl. A Go kernel is
// called once for a whole workgroup, and loops over its work-items.
var goKernels = []hal.GoKernel{
	local.Kernel("to_float", toFloat,
		local.ReadOnlyParam[byte]("pixels"), local.BufferParam[float32]("y"),
		local.ValueParam[uint32]("columns"), local.ValueParam[float32]("scale")),
	local.Kernel("dense", dense,
		local.ReadOnlyParam[float32]("x"), local.ReadOnlyParam[float32]("weight"),
		local.ReadOnlyParam[float32]("bias"), local.BufferParam[float32]("y"),
		local.ValueParam[uint32]("inputs"), local.ValueParam[uint32]("outputs"), local.ValueParam[float32]("least")),
	local.Kernel("argmax", argmax,
		local.ReadOnlyParam[float32]("scores"), local.BufferParam[byte]("classes"),
		local.ValueParam[uint32]("columns")),
}

// kernelsFor returns the kernels in a form that dev runs. Nothing else in the
// program depends on the kind of device.
func kernelsFor(dev *device.Device) executable.Source {
	switch {
	case dev.Accepts(hal.FormatGo):
		return executable.Go(goKernels...)
	case dev.Accepts(hal.FormatPTX):
		return executable.Bytes(ptxKernels)
	default:
		return executable.Bytes(amdgpuKernels)
	}
}

// share returns the row and the columns that a workgroup computes.
func share(wg *hal.Workgroup, columns int) (row, first, end int) {
	first = int(wg.ID[0] * wg.Size[0])
	return int(wg.ID[1]), first, min(first+int(wg.Size[0]), columns)
}

func toFloat(wg *hal.Workgroup) {
	pixels, y := local.Slice[byte](wg, 0), local.Slice[float32](wg, 1)
	columns, scale := int(local.Value[uint32](wg, 2)), local.Value[float32](wg, 3)
	row, first, end := share(wg, columns)
	for i := row*columns + first; i < row*columns+end; i++ {
		y[i] = float32(pixels[i]) * scale
	}
}

func dense(wg *hal.Workgroup) {
	x, weight := local.Slice[float32](wg, 0), local.Slice[float32](wg, 1)
	bias, y := local.Slice[float32](wg, 2), local.Slice[float32](wg, 3)
	inputs, outputs := int(local.Value[uint32](wg, 4)), int(local.Value[uint32](wg, 5))
	least := local.Value[float32](wg, 6)
	row, first, end := share(wg, outputs)

	sums := y[row*outputs:][first:end]
	copy(sums, bias[first:end])
	for k, v := range x[row*inputs:][:inputs] {
		for j, w := range weight[k*outputs:][first:end] {
			sums[j] += v * w
		}
	}
	for j, sum := range sums {
		sums[j] = max(sum, least)
	}
}

func argmax(wg *hal.Workgroup) {
	row, columns := int(wg.ID[1]), int(local.Value[uint32](wg, 2))
	scores, classes := local.Slice[float32](wg, 0)[row*columns:][:columns], local.Slice[byte](wg, 1)
	best := 0
	for i, score := range scores {
		if score > scores[best] {
			best = i
		}
	}
	classes[row] = byte(best)
}
