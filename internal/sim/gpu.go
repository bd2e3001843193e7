package sim

import (
	"syscall"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/cp"
	"github.com/gohal/gohal/internal/sim/gpumem"
)

const (
	firstGPUID       = 0x1000
	firstRenderMinor = 128
)

// gpu is one GPU node: a whole device, or a partition of one.
type gpu struct {
	*cp.GPU
	config    GPU
	chip      chip.Chip
	board     chip.Board // this node's part of the chip's
	device    int        // its place in Config.GPUs
	partition int
	node      uint32
	id        uint32
	minor     uint32
	vram      uint64 // how much can be allocated

	// These are guarded by Machine.mu.
	vmAcquired bool
	vramUsed   uint64
	gttUsed    uint64
	doorbells  *gpumem.Memory
	mmio       *gpumem.Memory
	gemHandles map[uint32]*gemObject
	lastGEM    uint32
	late       lateChanges
	svm        []*svmRange // sorted

	// gemHandleOf is the inverse of gemHandles: a buffer has one handle, however often it is imported.
	gemHandleOf map[*buffer]uint32
}

func newGPUs(config Config) ([]*gpu, error) {
	var gpus []*gpu
	for device, c := range config.GPUs {
		whole, err := lookupChip(c.Target)
		if err != nil {
			return nil, err
		}
		vram := c.VRAM
		if c.vramIsGTT() {
			vram = c.GTT
		}
		for partition := range c.Partitions {
			n := uint32(len(gpus))
			gpus = append(gpus, &gpu{
				config: c, chip: whole, board: partOf(*whole.Board, uint32(c.Partitions)),
				device: device, partition: partition,
				node: 1 + n, id: firstGPUID + n, minor: firstRenderMinor + n,
				vram:       vram / uint64(c.Partitions) &^ (kfd.PageSize - 1),
				gemHandles: map[uint32]*gemObject{},
				late:       lateChanges{removed: map[*gpumem.Mapping]*buffer{}},

				gemHandleOf: map[*buffer]uint32{},
			})
		}
	}
	return gpus, nil
}

// gpuByID returns the GPU that an ioctl names.
func (m *Machine) gpuByID(id uint32) (*gpu, error) {
	if n := id - firstGPUID; n < uint32(len(m.gpus)) {
		return m.gpus[n], nil
	}
	return nil, refuse(syscall.EINVAL, "no GPU has id %#x", id)
}

// acquiredGPU is like gpuByID, for an ioctl that needs the GPU's address space.
func (m *Machine) acquiredGPU(id uint32) (*gpu, error) {
	g, err := m.gpuByID(id)
	if err == nil && !g.vmAcquired {
		return nil, refuse(syscall.ENODEV, "%s has not been made for GPU %#x", kfd.AcquireVM, id)
	}
	return g, err
}

// cpuReachesVRAM reports whether all of the GPU's memory is behind a BAR.
func (g *gpu) cpuReachesVRAM() bool { return g.config.LargeBAR || g.config.APU }

// dmaEngines counts the engines for copies to and from the host. Those for XGMI are not modelled.
func (g *gpu) dmaEngines() int {
	if g.config.APU {
		return 1
	}
	return 2
}

// reaches reports whether g can map the VRAM of peer.
func (g *gpu) reaches(peer *gpu, config Config) bool {
	return g.device == peer.device || !config.NoPeerAccess
}

func (g *gpu) geometry() kfd.Geometry {
	b := g.board
	return kfd.Geometry{
		TargetVersion: g.chip.Version.KFD(), SIMDs: b.ComputeUnits * b.SIMDsPerCU, SIMDsPerCU: b.SIMDsPerCU,
		Arrays: b.Arrays, ArraysPerEngine: b.ArraysPerEngine, XCCs: b.XCCs, LDSKiB: g.chip.LDSBytes >> 10,
	}
}

// registers returns the doorbells or the remapped MMIO page, which are made on first use.
func (g *gpu) registers(kind kfd.MemFlags) (*gpumem.Memory, error) {
	page, size := &g.doorbells, uint64(kfd.DoorbellPageSize)
	if kind == kfd.MemMMIORemap {
		page, size = &g.mmio, kfd.PageSize
	}
	var err error
	if *page == nil {
		*page, err = gpumem.Allocate("vgpu-registers", size)
	}
	return *page, err
}

func (g *gpu) releaseRegisters() {
	for _, page := range []*gpumem.Memory{g.doorbells, g.mmio} {
		if page != nil {
			page.Release()
		}
	}
}
