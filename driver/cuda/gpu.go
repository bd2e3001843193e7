package cuda

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// leastArchitecture is what the driver's own kernels are compiled for.
const leastArchitecture = 70

// gpu is what CUDA says of a GPU, without a context.
type gpu struct {
	api      *api
	handle   int32
	info     hal.GPUInfo
	limits   hal.Limits
	hardware hal.Hardware
	unit     multiprocessor
	// architecture is the compute capability, as in sm_90.
	architecture int
	pinsHost     bool
	cooperates   bool
	// problem says why the GPU cannot be opened.
	problem error
}

func (a *api) gpus() ([]*gpu, error) {
	var count int32
	if err := a.deviceGetCount.call(ffi.Ref(&count)); err != nil {
		return nil, err
	}
	if count == 0 {
		return nil, fmt.Errorf("%w: CUDA finds no GPU", hal.ErrNoDevice)
	}
	gpus := make([]*gpu, count)
	for ordinal := range gpus {
		gpus[ordinal] = &gpu{api: a}
		if err := gpus[ordinal].describe(ordinal); err != nil {
			return nil, fmt.Errorf("GPU %d: %w", ordinal, err)
		}
	}
	return gpus, nil
}

func (g *gpu) describe(ordinal int) error {
	a := g.api
	err := a.deviceGet.call(ffi.Ref(&g.handle), ffi.Int(ordinal))
	attribute := func(which int) (value uint32) {
		err = cmp.Or(err, a.deviceGetAttribute.call(ffi.Ref(&value), ffi.Int(which), ffi.Int(g.handle)))
		return value
	}
	text := func(get *entry) string {
		buffer := make([]byte, 256)
		err = cmp.Or(err, get.call(ffi.Slice(buffer), ffi.Int(len(buffer)), ffi.Int(g.handle)))
		return untilZero(buffer)
	}
	var id [16]byte
	var memory int64
	err = cmp.Or(err, a.deviceGetUUID.call(ffi.Ref(&id), ffi.Int(g.handle)), a.deviceTotalMem.call(ffi.Ref(&memory), ffi.Int(g.handle)))

	g.architecture, g.pinsHost = int(attribute(gpuMajor)*10+attribute(gpuMinor)), attribute(gpuPinsHost) != 0
	g.cooperates = attribute(gpuCooperative) != 0
	g.info = hal.GPUInfo{
		Name:          text(&a.deviceGetName),
		Target:        fmt.Sprintf("sm_%d", g.architecture),
		Ordinal:       ordinal,
		UUID:          fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		PCI:           strings.ToLower(text(&a.deviceGetPCIBusID)),
		ComputeUnits:  int(attribute(gpuProcessors)),
		WavefrontSize: int(attribute(gpuWarpSize)),
		Memory:        memory,
		Unified:       attribute(gpuIntegrated) != 0,
	}
	g.unit = multiprocessor{
		waves: int(attribute(gpuUnitItems)) / max(g.info.WavefrontSize, 1), groups: int(attribute(gpuUnitGroups)), registers: int(attribute(gpuUnitRegisters)),
	}
	g.hardware = g.describeHardware()
	l := &g.limits
	l.GroupItems, l.SharedBytes = attribute(gpuGroupItems), attribute(gpuSharedBytes)
	for axis := range 3 {
		l.GroupSize[axis], l.Groups[axis] = attribute(gpuGroupSizeX+axis), attribute(gpuGroupsX+axis)
		l.GridItems[axis] = uint64(l.Groups[axis]) * uint64(l.GroupSize[axis])
	}
	if g.architecture < leastArchitecture || attribute(gpuStreamWrites) == 0 {
		g.problem = &hal.UnsupportedError{
			Feature: fmt.Sprintf("the %s (%s)", g.info.Name, g.info.Target),
			Need:    fmt.Sprintf("sm_%d or later, with 64-bit stream memory operations", leastArchitecture),
		}
	}
	return err
}

// describeHardware leaves zero what CUDA refuses to say.
func (g *gpu) describeHardware() hal.Hardware {
	attribute := func(which int) int {
		var value int32
		_ = g.api.deviceGetAttribute.call(ffi.Ref(&value), ffi.Int(which), ffi.Int(g.handle))
		return int(value)
	}
	return hal.Hardware{
		Vendor: "NVIDIA", ISAs: []string{g.info.Target}, ClockMHz: attribute(gpuClock) / 1000, SIMDsPerCU: partitions, WavesPerCU: g.unit.waves,
		Caches:         []hal.Cache{{Level: 2, Size: int64(attribute(gpuL2Bytes))}},
		MemoryClockMHz: attribute(gpuMemoryClock) / 1000, MemoryBusBits: attribute(gpuMemoryBus),
		NUMANode: max(attribute(gpuHostNUMANode), 0), // It is -1 on a machine with one node.
	}
}

// untilZero returns the C string in buffer.
func untilZero(buffer []byte) string {
	text, _, _ := strings.Cut(string(buffer), "\x00")
	return text
}
