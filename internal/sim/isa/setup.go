package isa

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// garbage fills new registers and LDS, so that a kernel which reads them before writing
// goes visibly wrong. As an address it is unmapped. As a float it is a normal number,
// because the host is slow to compute with subnormals.
const garbage = 0xdeadbeef

var garbageRegister = func() (r register) {
	for i := range r {
		r[i] = garbage
	}
	return r
}()

// loadUserRegisters prepares the user SGPRs, which are the same for all waves of a dispatch.
func (d *dispatch) loadUserRegisters(k *worker) *Fault {
	l, p := &d.launch, &d.program
	copy(d.userRegisters[:], garbageRegister[:])
	next := d.userRegisters[:0]
	if has(p.properties, wantsScratchDescriptor) {
		next = append(next, l.Scratch.Descriptor[:]...)
		// The packet processor fills in INDEX_STRIDE, since it depends on the kernel's wavefront size.
		const indexStrideShift = 21
		next[3] |= choose[uint32](p.lanes == maxLanes, 3, 2) << indexStrideShift
	}
	for i, x := range [...]uint64{l.Packet, l.Queue, l.Kernarg, l.DispatchID, l.Scratch.Base} {
		if has(p.properties, wantsPacket+i) {
			next = append(next, uint32(x), uint32(x>>32))
		}
	}
	if has(p.properties, wantsPrivateSize) {
		next = append(next, (l.PrivateSegmentSize+3)&^3)
	}
	if p.preloadSize == 0 {
		return nil
	}
	var raw [4 * maxUserRegisters]byte
	preloaded := access.Access{Addr: l.Kernarg + 4*uint64(p.preloadOffset), Size: 4 * uint64(p.preloadSize), Kind: access.Read}
	k.record(preloaded)
	if fault := k.copyMemory(raw[:preloaded.Size], preloaded.Addr, access.Read); fault != nil {
		return fault
	}
	for i := range p.preloadSize {
		next = append(next, binary.LittleEndian.Uint32(raw[4*i:]))
	}
	return nil
}

// startGroup sets up the waves and the LDS of the workgroup with the given index.
func (k *worker) startGroup(index uint64) {
	previous := k.groupSize
	k.groupID, k.groupSize = k.geometry().group(index)
	items := k.groupSize[0] * k.groupSize[1] * k.groupSize[2]
	granule := k.program.ldsGranule
	ldsWords := int((k.launch.GroupSegmentSize + granule - 1) / granule * granule / 8)
	k.ldsWords = slices.Grow(k.ldsWords[:0], ldsWords+avx2.Overshoot/8+1)[:ldsWords]
	fill(k.ldsWords, garbage<<32|garbage)
	k.lds, k.acquired = bytesOf(k.ldsWords), access.ScopeCached

	lanes := uint32(k.program.lanes)
	count := int((items + lanes - 1) / lanes)
	for len(k.allWaves) < count {
		k.allWaves = append(k.allWaves, new(wave))
	}
	k.waves, k.barrier = k.allWaves[:count], barrier{members: uint32(count)}
	for i, w := range k.waves {
		if k.groupSize != previous {
			w.workItemIDs = w.workItemIDs[:0]
		}
		k.attach(i)
		w.start(uint32(i), min(items-uint32(i)*lanes, lanes))
	}
	k.orderTurns(index)
	k.startChecks(index)
}

// geometry is the shape of a dispatch.
type geometry struct {
	groups    [3]uint64
	grid      [3]uint32
	workgroup [3]uint16
}

func (d *dispatch) geometry() geometry { return geometry{d.groups, d.launch.Grid, d.launch.Workgroup} }

// group returns the id of the workgroup with the given index, and its size, which is less at the grid's edges.
func (g geometry) group(index uint64) (id, size [3]uint32) {
	for axis, groups := range g.groups {
		full := uint32(g.workgroup[axis])
		id[axis], index = uint32(index%groups), index/groups
		size[axis] = min(full, g.grid[axis]-id[axis]*full)
	}
	return id, size
}

func (w *wave) start(index, items uint32) {
	p := &w.program
	w.block, w.pc, w.state, w.mode, w.SCC = nil, p.start, running, p.mode, true
	w.lanes, w.firstItem = p.lanes, index*uint32(p.lanes)
	w.slot = w.firstSlot + uint64(index)*w.slotSize
	w.index, w.hardware, w.poll, w.updated = index, hardwareState{}, poll{}, 0
	w.hazards = hazardState{}
	w.startScalars()
	w.startScratch()
	w.setPair(decode.Exec, lowLanes(int(items)))
	w.fresh, w.calls = true, w.calls[:0]
}

// startVectors is put off until the wave first runs, so that the registers are then in the host's cache.
func (w *wave) startVectors() {
	p := &w.program
	w.fresh = false
	w.Fill(0, p.vectorRegs, garbage)
	w.Fill(int(decode.A0-decode.V0), p.accumRegs, garbage)
	if len(w.workItemIDs) == 0 {
		w.startWorkItemIDs(uint32(bits.OnesCount64(w.exec())))
		w.workItemIDs = append(w.workItemIDs, w.V[:choose(w.processor.chip.ISA.PackedWorkItemID, 1, 3)]...)
	}
	copy(w.V[:], w.workItemIDs)
}

// startWorkItemIDs gives each lane its id, with as many axes as the kernel asks for.
func (w *wave) startWorkItemIDs(items uint32) {
	const axisBits = 10
	axes := min(int(field(w.program.resources, 11, 2))+1, 3)
	wanted := uint32(lowLanes(axisBits * axes))
	id := w.workItem(w.firstItem)
	x, y, z := id[0], id[1], id[2]
	for lane := range items {
		w.V[0][lane] = (x | y<<axisBits | z<<(2*axisBits)) & wanted
		x++
		if x == w.groupSize[0] {
			x, y = 0, y+1
		}
		if y == w.groupSize[1] {
			y, z = 0, z+1
		}
	}
	if w.processor.chip.ISA.PackedWorkItemID {
		return
	}
	for lane, packed := range w.V[0][:items] {
		for axis := range axes {
			w.V[axis][lane] = field(packed, axisBits*uint(axis), axisBits)
		}
	}
}

// startScalars fills the scalar registers: the user SGPRs, and after them the system
// SGPRs that the descriptor asks for.
func (w *wave) startScalars() {
	resources, isa := uint64(w.program.resources), w.processor.chip.ISA
	copy(w.S[:], garbageRegister[:])
	copy(w.S[maxLanes:decode.IntZero], garbageRegister[:])
	next := append(w.S[:0], w.userRegisters[:w.program.userRegisters()]...)
	if isa.ArchitectedSGPRs {
		w.startTrapTemporaries()
	} else {
		for axis, id := range w.groupID {
			if has(resources, wantsGroupID+axis) {
				next = append(next, id)
			}
		}
	}
	if has(resources, wantsGroupInfo) {
		const firstWave, waveIndexShift = 1 << 31, 20
		info := choose[uint32](w.index == 0, firstWave, 0) | uint32(len(w.waves))
		next = append(next, info|choose(isa.WaveIndexInGroupInfo, w.index<<waveIndexShift, 0))
	}
	if !isa.ArchitectedFlatScratch && has(resources, usesScratch) {
		w.S[len(next)] = uint32(w.slot - w.launch.Scratch.Base)
	}
}

// startTrapTemporaries sets the architected SGPRs. A kernel that has not asked for the
// id's z reads all of TTMP7 as y, so z must then be left out.
func (w *wave) startTrapTemporaries() {
	const packetIndexBits, waveIndexShift = 25, 25
	z := choose(has(uint64(w.program.resources), wantsGroupID+2), w.groupID[2], 0)
	w.S[decode.TTMP0+7] = field(w.groupID[1], 0, 16) | z<<16
	w.S[decode.TTMP0+8] = field(uint32(w.launch.DispatchID), 0, packetIndexBits) | w.index<<waveIndexShift
	w.S[decode.TTMP0+9] = w.groupID[0]
}

// startScratch points FLAT_SCRATCH at the wave's slot, on the chips where hardware does so.
func (w *wave) startScratch() {
	w.setFlatScratch(choose(w.processor.chip.ISA.ArchitectedFlatScratch, w.slot, garbage<<32|garbage))
}

// workItem returns the id of the workgroup's work-item with the given index.
func (k *worker) workItem(index uint32) [3]uint32 { return workItemIn(k.groupSize, index) }

func workItemIn(groupSize [3]uint32, index uint32) [3]uint32 {
	x, y := groupSize[0], groupSize[1]
	return [3]uint32{index % x, index / x % y, index / x / y}
}
