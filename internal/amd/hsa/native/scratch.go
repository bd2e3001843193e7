//go:build linux

package native

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/hsa"
)

const (
	// maxWaveScratch is the most that COMPUTE_TMPRING_SIZE can give a wave.
	maxWaveScratch = 8191 << 10
	scratchAlign   = 64 << 10
)

func (d *device) scratchLayout() *hsa.ScratchLayout {
	return &hsa.ScratchLayout{
		Scratch: d.Chip.Scratch, ComputeUnits: uint64(d.ComputeUnits), SlotsPerCU: uint64(d.ScratchSlotsPerCU),
		Engines: uint64(max(d.Geometry.Arrays/d.Geometry.ArraysPerEngine, 1)), XCCs: uint64(d.Geometry.XCCs),
	}
}

// stalledDispatch returns the packet for which the queue wants scratch. On some GPUs the read index
// is still at earlier ones, which may have run with the scratch that there is.
func (q *queue) stalledDispatch(lanes uint64) (found *aql.Dispatch) {
	ring, waveBytes := q.Ring(), 64*uint64(q.descriptor.ScratchWave64LaneByteSize)
	for i, end := q.descriptor.ReadIndex.Load(), atomic.LoadUint64(&q.descriptor.WriteIndex); i < end; i++ {
		packet := &ring[i%uint64(len(ring))]
		if packet.LoadHeader().Type() != aql.TypeDispatch {
			continue
		}
		switch dispatch := packet.Dispatch(); {
		case uint64(dispatch.PrivateSegmentSize)*lanes > waveBytes:
			return dispatch
		case dispatch.PrivateSegmentSize > 0 && found == nil:
			found = dispatch // in case firmware asks though the size is enough
		}
	}
	return found
}

// growScratch provides for the dispatch at which the queue has stopped.
func (q *queue) growScratch(lanes uint32) error {
	dispatch := q.stalledDispatch(uint64(lanes))
	if dispatch == nil {
		return errors.New("the queue asks for some, and none of its packets needs any")
	}
	layout, use := q.device.scratchLayout(), hsa.ScratchUseOf(dispatch, lanes, false)
	waveBytes := layout.SlotBytes(use)
	if waveBytes > maxWaveScratch {
		return fmt.Errorf("a kernel asks for %d bytes for each work-item, and the most is %d", dispatch.PrivateSegmentSize, maxWaveScratch/lanes)
	}

	// Best is a place for every wave that the GPU can hold, which later dispatches use too.
	var plans []scratchPlan
	if q.mayKeep(layout.Slots() * waveBytes) {
		plans = append(plans, scratchPlan{waves: layout.Slots()})
	}
	// Otherwise this dispatch runs as many workgroups at once as there is memory for.
	most := min(layout.GroupsPerEngine(use, use.MostGroups), layout.Slots()/layout.Engines/use.GroupWaves+1)
	for groups := most; groups > 0 && (groups == most || !q.needsAllWaves); groups /= 2 {
		plans = append(plans, scratchPlan{waves: layout.Waves(use, groups), lent: true})
	}
	err := q.replaceScratch(plans[:1], waveBytes)
	if errors.Is(err, hal.ErrOutOfMemory) {
		q.account.Reclaim()
		err = q.replaceScratch(plans, waveBytes)
	}
	return err
}

// mayKeep reports whether the queue should hold on to scratch of a size, and not borrow it for one dispatch.
func (q *queue) mayKeep(size uint64) bool {
	s, d := q.session, q.device
	if size > s.scratchRules.Limit(uint64(d.Geometry.XCCs), d.ReclaimsScratch()) {
		return false
	}
	if size <= hsa.SmallScratch {
		return true
	}
	// A busy queue cannot give its scratch back, so a large one must leave as much again to others.
	// Then it also never costs them their caches.
	d.ledger.Lock()
	defer d.ledger.Unlock()
	free, err := s.available(d)
	return err == nil && free+q.account.Held()-d.ledger.Owed(q.account) >= 2*int64(size)
}

// scratchPlan is one size that a dispatch can do with.
type scratchPlan struct {
	waves uint64
	// lent scratch is taken back after the dispatch.
	lent bool
}

// replaceScratch follows the first plan that there is memory for.
func (q *queue) replaceScratch(plans []scratchPlan, waveBytes uint64) error {
	q.device.ledger.Lock()
	defer q.device.ledger.Unlock()
	err := q.dropScratch()
	if err != nil {
		return err
	}
	for _, plan := range plans {
		err = q.session.takeVRAM(q.device, plan.waves*waveBytes, q.account, func() error { return q.allocateScratch(plan, waveBytes) })
		if err == nil {
			return nil
		}
		if err = fmt.Errorf("%d bytes for each of %d waves: %w", waveBytes, plan.waves, err); !errors.Is(err, hal.ErrOutOfMemory) {
			break
		}
	}
	return err
}

func (q *queue) allocateScratch(plan scratchPlan, waveBytes uint64) error {
	addresses, err := reserve(plan.waves*waveBytes, scratchAlign)
	if err != nil {
		return err
	}
	b, err := q.session.allocateAt(addresses, q.device, scratchMemory)
	if err != nil {
		return err
	}
	if q.scratch, err = b.grantOrFree(q.device); err != nil {
		return err
	}
	if plan.lent {
		q.descriptor.Properties.Or(aql.PropertyScratchOnce)
	}
	q.describeScratch(plan.waves, waveBytes)
	return nil
}

// returnScratch takes back what was lent.
func (q *queue) returnScratch() error {
	q.device.ledger.Lock()
	defer q.device.ledger.Unlock()
	return q.dropScratch()
}

func (q *queue) dropScratch() error {
	old := q.scratch
	q.scratch = nil
	q.describeScratch(0, 0)
	return old.free()
}

// describeScratch tells the packet processor of q.scratch, which may be nil.
func (q *queue) describeScratch(waves, waveBytes uint64) {
	const waveSizeShift, maxWaves = 12, 1<<12 - 1 // of COMPUTE_TMPRING_SIZE
	d := q.device
	var base uint64
	if q.scratch != nil {
		base = q.scratch.address()
	}
	// Each XCC is told of its own share.
	xccs := uint64(d.Geometry.XCCs)
	share, counted := waves*waveBytes/xccs, min(waves/xccs, uint64(d.ComputeUnits)*uint64(d.ScratchSlotsPerCU))
	if d.Chip.Scratch.CountsPerEngine {
		counted = waves / d.scratchLayout().Engines
	}
	q.descriptor.ComputeTmpringSize = uint32(min(counted, maxWaves) | waveBytes/uint64(d.Chip.Scratch.UnitBytes)<<waveSizeShift)
	q.descriptor.ScratchResourceDescriptor = scratchResource(d.Chip.BufferLayout, base, uint32(share))
	q.descriptor.ScratchBackingMemoryLocation = base
	q.descriptor.ScratchBackingMemoryByteSize = share
	q.descriptor.ScratchWave64LaneByteSize = uint32(waveBytes / 64)
}

// scratchResource returns the buffer resource through which waves address scratch: 32-bit words,
// with those of a wave's lanes side by side.
func scratchResource(layout chip.Generation, base uint64, size uint32) [4]uint32 {
	const (
		selectXYZW = 4 | 5<<3 | 6<<6 | 7<<9
		addLaneID  = 1 << 23

		gfx9Format  = 4<<12 | 4<<15 // unsigned, 32 bits
		gfx9Swizzle = 1<<19 | 3<<21 // elements of 4 bytes, 64 lanes

		gfx10Format   = 0x14 << 12
		resourceLevel = 1 << 24
		unbounded     = 2 << 28
	)
	swizzle, format := uint32(1<<30), uint32(gfx10Format|unbounded)
	switch layout {
	case chip.GFX9:
		swizzle, format = 1<<31, gfx9Format|gfx9Swizzle
	case chip.GFX10:
		swizzle, format = 1<<31, format|resourceLevel
	}
	return [4]uint32{uint32(base), uint32(base>>32) | swizzle, size, selectXYZW | addLaneID | format}
}
