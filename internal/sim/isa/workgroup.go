package isa

import (
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// workgroup is all the state of one workgroup. It stays with the worker that started it, which
// reuses it for another once it has ended.
type workgroup struct {
	waves     []*wave
	turns     []*wave // the same, in the order in which they run
	allWaves  []*wave // all that were ever allocated, for reuse
	barrier   barrier
	groupID   [3]uint32
	groupSize [3]uint32
	acquired  access.Scope // the widest that it has acquired at
	finished  bool         // all its waves have ended

	resident  bool   // it has a place on the compute units, and its scratch
	firstSlot uint64 // the address of the first wave's scratch

	lds      []byte
	ldsWords []uint64 // the memory of lds

	checks *groupChecks // or nil, if the launch has none
}

var workgroups pool[workgroup]

func newWorkgroup() *workgroup {
	g := workgroups.Get()
	g.groupSize, g.acquired = [3]uint32{}, access.ScopeCached
	return g
}

// savedRegisters holds the registers that a parked wave uses. A register file has room for
// all that any kernel could use, which is too much to keep for each of a chip's waves.
type savedRegisters struct {
	vectors []avx2.Register
	scalars [avx2.ScalarCount]uint32
	scc     bool
}

// attach gives the current workgroup's wave with the given index one of the worker's register files.
func (k *worker) attach(index int) {
	if index == len(k.registerFiles) {
		k.registerFiles = append(k.registerFiles, new(avx2.State))
	}
	w := k.waves[index]
	w.worker, w.State = k, k.registerFiles[index]
	w.AllLanes, w.LDS = lowLanes(k.program.lanes), k.lds
}

// usedVectors returns the vector and the accumulation registers that the kernel's descriptor asks for.
func (w *wave) usedVectors() (vectors, accumulators []avx2.Register) {
	const most = 256
	p := &w.program
	return w.V[:choose(has(uint64(p.resources), dynamicVGPRs), most, p.vectorRegs)], w.V[decode.A0-decode.V0:][:p.accumRegs]
}

// park puts the current workgroup, which stays resident, at the end of the worker's queue.
func (k *worker) park() {
	for _, w := range k.waves {
		if w.state == ended {
			continue
		}
		if w.saved == nil {
			w.saved = new(savedRegisters)
		}
		vectors, accumulators := w.usedVectors()
		w.saved.vectors = append(append(w.saved.vectors[:0], vectors...), accumulators...)
		w.saved.scalars, w.saved.scc = w.S, w.SCC
	}
	k.parked, k.workgroup = append(k.parked, k.workgroup), newWorkgroup()
}

// resume makes the workgroup that has been parked for longest the current one.
func (k *worker) resume() {
	k.vacate()
	workgroups.Put(k.workgroup)
	k.workgroup, k.parked[0], k.parked = k.parked[0], nil, k.parked[1:]
	for i, w := range k.waves {
		if k.attach(i); w.state == ended {
			continue
		}
		vectors, accumulators := w.usedVectors()
		copy(accumulators, w.saved.vectors[copy(vectors, w.saved.vectors):])
		w.S, w.SCC = w.saved.scalars, w.saved.scc
	}
}
