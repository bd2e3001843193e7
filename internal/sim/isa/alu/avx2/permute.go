package avx2

import "slices"

const hostLanes = 8 // in one of the host's registers

// Moves says from which lane each lane takes its value.
type Moves struct {
	// From has a lane for each lane of the wave, or a negative number for none.
	From []int8
	// Writable has the lanes that may get a result.
	Writable uint64
	// FetchInactive is set if an inactive lane's value can be taken. A lane that gets no value
	// takes zero if ZeroInvalid is set, and is otherwise not written.
	FetchInactive, ZeroInvalid bool
}

// permutation is Moves as its routine wants them.
type permutation struct {
	from [64]int8
	// Eight lanes take theirs from two groups of eight: an even one, and an odd one. These are their offsets in bytes.
	groups [64 / hostLanes][2]uint8
	// These are masks of lanes.
	sourceless, writable, alwaysReadable, alwaysValid uint64
}

// Permute returns an op of p that moves the vector register src to dst, which is another. It writes every
// lane, and sets the scalar pair enabled to the lanes that an instruction on those values may write.
// The op has no routine if eight lanes take their values from too many places.
func (p *Program) Permute(exec, enabled uint8, dst, src int, m Moves) Op {
	x := permutation{writable: m.Writable}
	if m.FetchInactive {
		x.alwaysReadable--
	}
	if m.ZeroInvalid {
		x.alwaysValid--
	}
	var taken [len(x.groups)][2]bool
	for lane, other := range m.From {
		if x.from[lane] = other; other < 0 || int(other) >= len(m.From) {
			x.sourceless |= 1 << lane
		}
		if other < 0 {
			continue
		}
		mine, group := lane/hostLanes, uint8(other)/hostLanes
		place, offset := &x.groups[mine][group%2], 4*hostLanes*group
		if taken[mine][group%2] && *place != offset {
			return Op{}
		}
		*place, taken[mine][group%2] = offset, true
	}
	routine := "permute_two_groups"
	if !slices.Contains(taken[:], [2]bool{true, true}) {
		routine = "permute_one_group" // which reads only the first offset
		for i, group := range x.groups {
			x.groups[i][0] = group[0] | group[1]
		}
	}
	p.permutations = append(p.permutations, x)
	return VectorOp(routine, exec, dst, Vector(src), Source{constant: int32(len(p.permutations) - 1)}).WithMask(0, enabled)
}
