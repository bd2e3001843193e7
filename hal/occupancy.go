package hal

// OccupancyCalculator is a [Function] of a device with [CapOccupancy].
type OccupancyCalculator interface {
	// Occupancy describes a launch whose workgroups have groupItems work-items,
	// and sharedBytes of shared memory besides the kernel's own. Both are within
	// the limits of the kernel and the device.
	Occupancy(groupItems, sharedBytes uint32) (Occupancy, error)
}

// Occupancy says how much of a launch runs at once.
type Occupancy struct {
	// Groups workgroups fit on ComputeUnits compute units. That is one unit, or the
	// two of a workgroup processor, which most kernels for RDNA chips use as one.
	Groups       int `json:"groups"`
	ComputeUnits int `json:"compute_units"`
	// Waves counts the waves of those workgroups, and MaxWaves those that the units could hold.
	Waves    int `json:"waves"`
	MaxWaves int `json:"max_waves"`
	// Limit is what keeps another workgroup out. Of several, it is the first of the constants.
	Limit OccupancyLimit `json:"limit"`
}

// OccupancyLimit is a resource of a compute unit.
type OccupancyLimit string

// The limits on occupancy.
const (
	// LimitWaves is the slots for waves.
	LimitWaves OccupancyLimit = "waves"
	// LimitGroups is the slots for workgroups, each with its barrier.
	LimitGroups OccupancyLimit = "workgroups"
	// LimitVectorRegisters is the registers of which each work-item has its own.
	LimitVectorRegisters OccupancyLimit = "vector registers"
	// LimitScalarRegisters is the registers that a wave's work-items share.
	LimitScalarRegisters OccupancyLimit = "scalar registers"
	// LimitSharedMemory is the workgroup-shared memory (LDS).
	LimitSharedMemory OccupancyLimit = "shared memory"
)
