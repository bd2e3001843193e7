package avx2

// Permutation says from which lane each lane takes its value.
type Permutation struct {
	from              Register // all ones for no lane
	lanes, sourceless uint64   // masks of the wave's lanes, and of those with no lane
	// Eight lanes take theirs from two groups of eight: an even one, and an odd one. These are their offsets in bytes.
	groups [len(Register{}) / hostLanes][2]uint32
}

// Permute returns a routine and its operands that move src to dst across lanes. from has a
// number for each of the wave's lanes, which is negative for no lane. It returns a nil routine if the host lacks AVX2, or if
// eight lanes take their values from too many places.
//
// The routine writes every lane, and takes exec for the lanes that may be read. The others
// give zero. It sets [Workspace.Mask] to the lanes that got a value. dst must not be src.
func Permute(dst, src int, from []int8) (Routine, Operands) {
	p := &Permutation{lanes: 1<<len(from) - 1}
	var taken [len(p.groups)][2]bool
	for lane, other := range from {
		p.from[lane] = uint32(other)
		if other < 0 || int(other) >= len(from) {
			p.sourceless |= 1 << lane
		}
		if other < 0 {
			continue
		}
		group, offset := uint32(other)/hostLanes, uint32(other)/hostLanes*4*hostLanes
		place := &p.groups[lane/hostLanes][group%2]
		if taken[lane/hostLanes][group%2] && *place != offset {
			return nil, Operands{}
		}
		*place, taken[lane/hostLanes][group%2] = offset, true
	}
	o := NewOperands(dst, Vector(src))
	o.lanes = p
	return routines["permute"], o
}
