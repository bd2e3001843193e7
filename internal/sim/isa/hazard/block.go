package hazard

import (
	"slices"
	"sync/atomic"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// Checks are those that this package makes.
const Checks = access.CheckWaitcnt | access.CheckWaitStates

// Finding is an instruction that did not wait for an earlier one.
type Finding struct {
	Check       access.Checks
	At, Earlier *Inst
	Err         error
}

// State is what is under way at a point of a wave's path. It never changes. A wave starts with nil.
type State struct {
	loads    loads
	pipeline pipeline
}

// Block is a run of instructions that a wave enters at the first, and may leave after any.
type Block struct {
	decoder *decode.Decoder
	lanes   int
	checks  access.Checks
	insts   []*Inst
	// shortcuts are the first few transitions that were taken through it. They are read without a lock.
	shortcuts atomic.Pointer[[]transition]
}

// NewBlock returns an empty block for waves of so many lanes, in which the given checks are made.
func NewBlock(d *decode.Decoder, lanes int, checks access.Checks) *Block {
	return &Block{decoder: d, lanes: lanes, checks: checks}
}

// Add appends an instruction, which has that address and encoding.
func (b *Block) Add(in *decode.Inst, pc uint64, words []uint32) {
	b.insts = append(b.insts, newInst(b.decoder, in, b.lanes, pc, words))
}

// Route says where the lanes of a flat instruction went.
type Route uint8

// The routes.
const (
	ToMemory Route = iota
	ToLDS
	ToBoth
)

// Detour is a flat instruction whose route was not ToMemory.
type Detour struct {
	PC    uint64
	Route Route
}

// Path is how a wave went through a block.
type Path struct {
	Last    uint64 // no instruction after this address ran
	Detours []Detour
}

func (p Path) route(in *Inst) Route {
	if i := slices.IndexFunc(p.Detours, func(d Detour) bool { return d.PC == in.PC }); i >= 0 {
		return p.Detours[i].Route
	}
	return ToMemory
}

// walk returns the state after a path, and the first finding on it.
func (b *Block) walk(from *State, path Path) (s State, first *Finding) {
	if from != nil {
		s = State{slices.Clone(from.loads), slices.Clone(from.pipeline)}
	}
	for _, in := range b.insts {
		if in.PC > path.Last {
			break
		}
		if b.checks.Has(access.CheckWaitcnt) {
			route := path.route(in)
			if first == nil {
				first = s.loads.check(in, route)
			}
			s.loads = s.loads.after(in, route)
		}
		if b.checks.Has(access.CheckWaitStates) {
			if first == nil {
				first = s.pipeline.check(in)
			}
			s.pipeline = s.pipeline.after(in)
		}
	}
	return s, first
}
