package hal

// Hardware says what a GPU is made of and how it is connected. It only
// describes: no call depends on it. What a driver does not know is left zero.
// Sizes are in bytes.
type Hardware struct {
	Vendor string `json:"vendor"`
	// ChipID is the PCI device id, and Revision that of the silicon.
	ChipID   int `json:"chip_id"`
	Revision int `json:"revision"`
	// Firmware and DMAFirmware are the versions on the packet processor and on the DMA engines.
	Firmware    int `json:"firmware"`
	DMAFirmware int `json:"dma_firmware"`
	// ISAs lists the targets whose code the runtime takes, the GPU's own first.
	ISAs []string `json:"isas"`

	// ClockMHz is the highest clock of the compute units.
	ClockMHz int `json:"clock_mhz"`
	// XCDs counts the compute dies, and ShaderEngines the engines of all of them.
	XCDs            int `json:"xcds"`
	ShaderEngines   int `json:"shader_engines"`
	ArraysPerEngine int `json:"arrays_per_engine"`
	// SIMDsPerCU and WavesPerCU are a compute unit's SIMDs, and the most waves that it holds.
	SIMDsPerCU int `json:"simds_per_cu"`
	WavesPerCU int `json:"waves_per_cu"`
	// WatchPoints counts the address ranges that a debugger can watch.
	WatchPoints int `json:"watch_points"`

	// Caches holds the data caches, by rising level.
	Caches         []Cache `json:"caches"`
	CacheLineBytes int     `json:"cache_line_bytes"`
	MemoryClockMHz int     `json:"memory_clock_mhz"`
	MemoryBusBits  int     `json:"memory_bus_bits"`
	Pools          []Pool  `json:"pools"`
	// CoherentHostAccess is set if the host reaches the GPU's memory through its own caches.
	CoherentHostAccess bool `json:"coherent_host_access"`

	// NUMANode is the nearest CPU's.
	NUMANode int `json:"numa_node"`
	// Links has an entry for each visible GPU whose memory the driver can let
	// this one access, whether or not the device includes it.
	Links []Link `json:"links"`
}

// Cache is one level of a GPU's data caches.
type Cache struct {
	Level int `json:"level"`
	// Size is that of one compute unit's cache at level 1, and of the GPU's above.
	Size int64 `json:"size"`
}

// PoolKind says what memory a [Pool] has.
type PoolKind string

// The kinds of pool, by HSA's names.
const (
	// PoolCoarse is device memory that is coherent between kernels.
	PoolCoarse PoolKind = "coarse-grained"
	// PoolFine is device memory that is coherent while a kernel runs.
	PoolFine PoolKind = "fine-grained"
	// PoolExtendedFine is like [PoolFine], and also makes each of a kernel's
	// atomic operations visible to the whole system.
	PoolExtendedFine PoolKind = "extended-fine-grained"
	// PoolGroup is a workgroup's shared memory (LDS).
	PoolGroup PoolKind = "group"
)

// Pool is a kind of memory as the runtime under the driver offers it. A GPU's
// pools of device memory are views of the same bytes.
type Pool struct {
	Kind PoolKind `json:"kind"`
	Size int64    `json:"size"`
	// Granule is the unit of the runtime's allocations, or zero if it makes none
	// here. With multiples of RecommendedGranule it wastes least.
	Granule            int64 `json:"granule"`
	RecommendedGranule int64 `json:"recommended_granule"`
	Alignment          int64 `json:"alignment"`
}

// LinkKind names an interconnect.
type LinkKind string

// The kinds of link.
const (
	// LinkPCIe is PCI Express, perhaps through CPUs.
	LinkPCIe LinkKind = "pcie"
	// LinkXGMI is AMD's Infinity Fabric.
	LinkXGMI LinkKind = "xgmi"
	// LinkOther is any other, or one that the driver cannot name.
	LinkOther LinkKind = "other"
)

// Link is the way from one GPU to the memory of another.
type Link struct {
	// To is the other's [GPUInfo.Ordinal].
	To   int      `json:"to"`
	Kind LinkKind `json:"kind"`
	// Distance is a relative cost, as between NUMA nodes.
	Distance int `json:"distance"`
	// Bandwidth is the most bytes a second.
	Bandwidth int64 `json:"bandwidth"`
}
