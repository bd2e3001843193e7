package chip

import "math"

// Generation is a major version. Each encodes instructions in its own way.
type Generation uint32

// The generations that gohal tells apart. A newer chip has a higher number.
const (
	GFX9  Generation = 9  // Vega and CDNA
	GFX10 Generation = 10 // RDNA 1 and 2
	GFX11 Generation = 11 // RDNA 3
	GFX12 Generation = 12 // RDNA 4
)

// Traits are the differences between chips that follow from their versions.
type Traits struct {
	Generation Generation
	// TooOld marks the chips before gfx900, whose rings and doorbells work differently.
	TooOld bool
	// NeedsLLVM15 is set if no earlier compiler knew the chip, so its code has none of their habits.
	NeedsLLVM15 bool

	// WaveSize is the number of lanes in a wavefront, unless a kernel asks for 64.
	WaveSize uint32
	// PairedCUs is set if compute units come in pairs, called workgroup processors.
	// A queue's mask cannot split a pair.
	PairedCUs bool
	// MaxGroupsYZ is the most workgroups along y, and along z. It is lower where
	// the two ids share one register.
	MaxGroupsYZ uint32
	// GWSBarrier is the first word of ds_gws_barrier, with which older chips synchronise a grid.
	GWSBarrier uint32
	// SyncsGridByGWS is set where the device library uses that instruction. Elsewhere it counts in memory.
	SyncsGridByGWS bool
	// BufferLayout is the generation that introduced the chip's buffer descriptor.
	BufferLayout Generation

	// DropsFineGrainedFloatAtomics is set if only the L2 cache does floating-point atomics, so that one on
	// fine-grained memory has no effect. DropsAtomicsThatPCIeLacks is set if the same befalls any but an integer add,
	// exchange or compare-and-swap on such memory across PCIe. Both are from ROCm's "Hardware atomics operation support".
	DropsFineGrainedFloatAtomics, DropsAtomicsThatPCIeLacks bool

	// BarrierValue is set if the firmware has the packet that waits for a signal to
	// pass a value. The standard barrier packets wait only for zero.
	BarrierValue bool
	// HDPFlush is set if it is safe to use the register that flushes the host data path.
	HDPFlush bool
	// DeviceKernargs is set where HIP puts each launch's arguments in VRAM. Elsewhere the flush
	// that this needs is taken to cost more than the GPU gains.
	DeviceKernargs bool
	// SystemAcquire is set if every dispatch must acquire at system scope, as in HIP on gfx1200 and gfx1201.
	SystemAcquire bool
	// DMAQueues is set if a process can have queues on the DMA engines.
	DMAQueues bool
	// WideDMARect is set if the DMA engines' rectangle copy has 16 bits for each of x, y and the pitch.
	WideDMARect bool
	// NeedsEOPBuffer is set if the firmware wants an end-of-pipe buffer for an AQL queue.
	NeedsEOPBuffer bool
	// GeneralCacheControl is set if caches are flushed through GCR_CNTL. ACQUIRE_MEM
	// then has one more word, and the DMA engines have a command for it.
	GeneralCacheControl bool
	// LaggingReadIndex is set if a queue's read index may stay behind for some kernels. ROCr does
	// not say on which chips it does, so these are the newer ones.
	LaggingReadIndex bool
	// ExecutableKernargs is set if the packet processor may fetch kernel arguments as it does code.
	ExecutableKernargs bool
	// ScratchReclaimFirmware is the first version of the packet processor's firmware that lets
	// a runtime take scratch back from a running queue, or 0 if there is none.
	ScratchReclaimFirmware uint32
	// MaxQueues is how many queues Linux lets one process have on the GPU.
	MaxQueues int

	Scratch  Scratch
	SaveArea SaveArea
}

// Scratch says how a queue's private memory is shared among waves.
type Scratch struct {
	// UnitBytes is the unit of COMPUTE_TMPRING_SIZE.WAVESIZE, a wave's share, and
	// SizeBits is the width of that field.
	UnitBytes, SizeBits uint32
	// CountsPerEngine is set if COMPUTE_TMPRING_SIZE.WAVES counts the waves of one
	// shader engine, instead of those of an XCC.
	CountsPerEngine bool
	// BatchesGroups is set if small workgroups go to a shader engine several at a
	// time, so that even a small dispatch needs scratch for a whole batch.
	BatchesGroups bool
}

// SaveArea holds the figures by which Linux sizes the memory for a preempted queue's waves.
type SaveArea struct {
	// WavesPerCU bounds the number of waves, and so does WavesPerEngine unless it is 0.
	WavesPerCU, WavesPerEngine uint32
	// StackBytesPerWave is a wave's part of the control stack, which has at most MaxStackBytes.
	StackBytesPerWave, MaxStackBytes uint32
}

// traitsOf states each trait as a range of versions, as ROCr, HIP and Linux do.
// A newer chip therefore keeps the formats of the last generation, and is not
// assumed to have a packet that only some chips have.
func traitsOf(v Version) Traits {
	g := Generation(v.Major)
	t := Traits{
		Generation:       g,
		TooOld:           g != 0 && g < GFX9, // an old kernel reports version 0 for any chip
		NeedsLLVM15:      g >= GFX11 || v.isMI300Line(),
		WaveSize:         64,
		MaxGroupsYZ:      math.MaxUint32,
		GWSBarrier:       0xd93b0000,
		SyncsGridByGWS:   g < GFX11 && !v.isMI300Line(),
		BufferLayout:     min(g, GFX11),
		BarrierValue:     v == Version{9, 0, 10} || v.isMI300Line() && v.Stepping <= 2,
		HDPFlush:         v.atLeast(9, 0, 8) && (g != GFX10 || v.atLeast(10, 2, 0)),
		DeviceKernargs:   v.isMI300Line(),
		SystemAcquire:    g >= GFX12,
		DMAQueues:        g >= GFX9 && v != Version{10, 1, 3},
		WideDMARect:      g >= GFX12,
		NeedsEOPBuffer:   g != GFX9 || v.Minor != 4,
		LaggingReadIndex: g >= GFX11 || v.isMI300Line(),
		MaxQueues:        127,
		Scratch:          Scratch{UnitBytes: 1024, SizeBits: 13},
		SaveArea:         SaveArea{WavesPerCU: 40, WavesPerEngine: 512, StackBytesPerWave: 8, MaxStackBytes: math.MaxUint32},
	}
	if v.isMI300Line() {
		t.MaxQueues, t.ScratchReclaimFirmware = 255, map[uint32]uint32{4: 177, 5: 24}[v.Minor]
	}
	if g < GFX12 && !v.isMI300Line() { // LLVM's agent-scope-fine-grained-remote-memory-atomics marks the others.
		t.DropsFineGrainedFloatAtomics, t.DropsAtomicsThatPCIeLacks = true, true
	}
	if g >= GFX10 {
		t.WaveSize, t.PairedCUs, t.GeneralCacheControl, t.ExecutableKernargs = 32, true, true, true
		t.GWSBarrier = 0xd8760000
		t.Scratch.BatchesGroups = true
	}
	if v.atLeast(10, 1, 0) {
		t.SaveArea.WavesPerCU, t.SaveArea.WavesPerEngine, t.SaveArea.StackBytesPerWave = 32, 0, 12
	}
	if g == GFX10 {
		t.SaveArea.MaxStackBytes = 0x7000
	}
	if g >= GFX11 {
		t.Scratch.UnitBytes, t.Scratch.SizeBits, t.Scratch.CountsPerEngine = 256, 15, true
	}
	if g >= GFX12 {
		t.MaxGroupsYZ, t.Scratch.SizeBits = math.MaxUint16, 18
	}
	return t
}

func (v Version) atLeast(major, minor, stepping uint32) bool {
	return v.KFD() >= Version{major, minor, stepping}.KFD()
}

// isMI300Line reports whether v is gfx940, or a later chip of that generation.
func (v Version) isMI300Line() bool { return v.Major == 9 && v.Minor >= 4 }
