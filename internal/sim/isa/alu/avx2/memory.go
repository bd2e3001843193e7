package avx2

import "strconv"

// Memory holds the routines that make up a load or a store. They work on 32 lanes, or on
// 64 if exec has any of the upper ones.
type Memory struct {
	// Locate sets [Workspace.Offsets] to a vector source plus a constant one, and bounds them. An inactive
	// lane gets the offset of the first active one, so later steps need not skip it.
	Locate Routine
	// Split sets [Workspace.Mask] to the lanes that do not continue a range: their offset is
	// below that of the lane before, or above it by more than a constant source.
	Split Routine
	// Move loads the destination from [Workspace.Data], or stores it there.
	Move Routine
}

// Load returns the routines that load values of the given bytes, and reports whether there are such.
func Load(size uint64, signed bool) (Memory, bool) {
	if signed && size < 4 {
		return memory("load_i", size)
	}
	return memory("load_b", size)
}

// Store is [Load] for stores. The highest lane wins where several have one address.
func Store(size uint64) (Memory, bool) { return memory("store_b", size) }

func memory(prefix string, size uint64) (Memory, bool) {
	move := routines[prefix+strconv.FormatUint(8*size, 10)]
	return Memory{routines["locate"], routines["split"], move}, move != nil
}
