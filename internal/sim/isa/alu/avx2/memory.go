package avx2

import "strconv"

// A load or a store is [Locate], then [InLDS] or [InWindow], then [Load] or [Store].

// Located is where the lanes of an access point. It has 32 lanes, or 64 if any of the upper ones is active.
type Located struct {
	// Offsets has each lane's offset. An inactive lane has that of the first active one, so nothing need skip it.
	Offsets         Register
	Lowest, Highest uint32
	// [Split] sets these to the lanes that start a group. In a range, each lane's value touches or overlaps
	// the one before. In a stripe, each lies as far after the one before as lane 1 does after lane 0.
	// Stripes are sought only among more than [FewRanges] ranges.
	Ranges, Stripes uint64
	// Window is the memory from the offset Lowest on, for [InWindow].
	Window []byte

	// origin is the address that offsets count from.
	origin uintptr //nolint:unused // by Go; the assembly uses it
	// nearby is set if each eight lanes have dwords among the eight from their first one's on.
	nearby bool //nolint:unused // likewise
}

// FewRanges is so few that stripes could save nothing.
const FewRanges = 4

// Overshoot is how far past the last value a load reads, if the memory is that long.
const Overshoot = 4 * (hostLanes - 1)

// Locate takes the offsets from a vector register plus a constant. With pairs, it declines
// unless all active lanes have one value in the next register too. It declines if none is active.
func Locate(exec uint8, register int, addend uint32, pairs bool) Op {
	name := "locate"
	if pairs {
		name = "locate_pairs"
	}
	return VectorOp(name, exec, 0, Vector(register), Source{constant: int32(addend)})
}

// Split divides the lanes into groups, for values of size bytes.
func Split(exec uint8, size uint64) Op {
	return VectorOp("split", exec, 0, Source{constant: int32(size)})
}

// WithinLDS declines unless LDS has the bytes from each offset plus first to that offset plus end.
func WithinLDS(first, end int32) Op {
	return ScalarOp("within_lds", 0, Source{constant: first}, Source{constant: end})
}

// InLDS makes the offsets count from a place in LDS.
func InLDS(place int32) Op { return ScalarOp("in_lds", 0, Source{constant: place}) }

// InWindow makes the offsets count in [Located.Window], which must have every lane's value.
func InWindow() Op { return ScalarOp("in_window", 0) }

// Load loads values of size bytes into the vector registers from dst on.
func Load(exec uint8, dst int, size uint64, signed bool) Op {
	name := "load_b"
	if signed && size < 4 {
		name = "load_i"
	}
	return VectorOp(name+strconv.FormatUint(8*size, 10), exec, dst)
}

// Store stores such values. Where lanes have one address, the highest wins.
func Store(exec uint8, src int, size uint64) Op {
	return VectorOp("store_b"+strconv.FormatUint(8*size, 10), exec, src)
}
