package hal

// CooperativeFunction is a [Function] of a device with [CapCooperative].
type CooperativeFunction interface {
	// MaxCooperativeGroups returns the most workgroups of a launch with [Launch.Cooperative], on any of
	// the device's GPUs. The arguments are those of [OccupancyCalculator.Occupancy].
	MaxCooperativeGroups(groupItems, sharedBytes uint32) (int, error)
}
