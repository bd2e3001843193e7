package kfd

import "github.com/gohal/gohal/internal/amd/chip"

// EOPBufferSize is the size of a compute queue's end-of-pipe buffer, from gfx9 on.
const EOPBufferSize = 4096

// Geometry holds the properties of a GPU's node that decide the size of a queue's save area.
type Geometry struct {
	TargetVersion   uint32 // gfx_target_version
	SIMDs           uint32 // simd_count
	SIMDsPerCU      uint32 // simd_per_cu
	Arrays          uint32 // array_count
	ArraysPerEngine uint32 // simd_arrays_per_engine
	XCCs            uint32 // num_xcc, which old kernels leave out
	LDSKiB          uint32 // lds_size_in_kb
	// Newer kernels state two of the sizes, and the others leave these zero.
	SaveAreaSize     uint32 // cwsr_size
	ControlStackSize uint32 // ctl_stack_size
}

// SaveArea is the layout of the memory where a GPU parks the waves of a preempted queue.
// Linux accepts no other sizes.
type SaveArea struct {
	ControlStackSize uint32 // for [CreateQueueArgs]
	Size             uint32 // of one XCC's part, for [CreateQueueArgs]
	DebugSize        uint32 // of one XCC's part; these follow all the others
	Total            uint64 // of the buffer
}

// SaveArea returns the layout that amdkfd demands for this GPU.
func (g Geometry) SaveArea() SaveArea {
	const (
		headerSize        = 40
		endMarkerSize     = 8
		scalarBytesPerCU  = 0x4000 + 0x1000 // SGPRs and hardware registers
		debugBytesPerWave = 32
	)
	xccs := max(g.XCCs, 1)
	cus := g.SIMDs / max(g.SIMDsPerCU, 1) / xccs
	c := chip.ByVersion(chip.FromKFD(g.TargetVersion))
	waves := cus * c.SaveArea.WavesPerCU
	if c.SaveArea.WavesPerEngine != 0 {
		// sysfs counts the arrays of all XCCs, the kernel's own formula those of one.
		engines := g.Arrays / xccs / max(g.ArraysPerEngine, 1)
		waves = min(waves, engines*c.SaveArea.WavesPerEngine)
	}
	stack := min(alignUp(headerSize+waves*c.SaveArea.StackBytesPerWave+endMarkerSize, PageSize), c.SaveArea.MaxStackBytes)
	// The kernel goes by the node's own figure only for a chip with more LDS than the others.
	lds := c.LDSBytes
	if lds > chip.CommonLDSBytes {
		lds = g.LDSKiB << 10
	}
	a := SaveArea{
		ControlStackSize: stack,
		Size:             stack + alignUp(cus*(c.VGPRBytes+scalarBytesPerCU+lds), PageSize),
		DebugSize:        alignUp(waves*debugBytesPerWave, 64),
	}
	// The formula has changed, as for gfx1151, and what a kernel states is what it checks.
	if g.SaveAreaSize != 0 && g.ControlStackSize != 0 {
		a.Size, a.ControlStackSize = g.SaveAreaSize, g.ControlStackSize
	}
	a.Total = alignUp(uint64(a.Size+a.DebugSize)*uint64(xccs), PageSize)
	return a
}

func alignUp[T uint32 | uint64](n, unit T) T { return (n + unit - 1) &^ (unit - 1) }
