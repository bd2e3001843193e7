package avx2

import "strconv"

// Memory holds the routines that make up a load or a store. They work on 32 lanes, or on
// 64 if exec has any of the upper ones.
type Memory struct {
	// Locate sets [Workspace.Offsets] to a vector source plus a constant one, and bounds them. An inactive
	// lane gets the offset of the first active one, so later steps need not skip it.
	Locate Routine
	// LocatePairs is Locate for the low words of a source of 64 bits. It declines
	// unless all active lanes have the same high word.
	LocatePairs Routine
	// Split sets [Workspace.Mask] to the first lane, and to those whose offset is not from
	// Step to Step+Slack above that of the lane before. It takes no operands.
	Split Routine
	// Move loads the destination from [Workspace.Data], or stores it there.
	Move Routine
	// MoveNearby is nil, or a faster Move for when [Workspace.Nearby] is set. It may
	// read up to [Overshoot] bytes more.
	MoveNearby Routine
}

// Overshoot is how far past the last value [Memory.MoveNearby] may read.
const Overshoot = 4 * (hostLanes - 1)

// Load returns the routines that load values of the given bytes, and reports whether there are such.
func Load(size uint64, signed bool) (Memory, bool) {
	if signed && size < 4 {
		return memory("load_i", size)
	}
	m, ok := memory("load_b", size)
	if size == 4 {
		m.MoveNearby = routines["load_nearby"]
	}
	return m, ok
}

// Store is [Load] for stores. The highest lane wins where several have one address.
func Store(size uint64) (Memory, bool) { return memory("store_b", size) }

func memory(prefix string, size uint64) (Memory, bool) {
	move := routines[prefix+strconv.FormatUint(8*size, 10)]
	return Memory{Locate: routines["locate"], LocatePairs: routines["locate_pairs"], Split: routines["split"], Move: move}, move != nil
}
