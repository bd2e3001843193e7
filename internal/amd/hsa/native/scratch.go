//go:build linux

package native

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/chip"
)

const (
	// keptScratch is the most that a queue holds on to. More is lent for one dispatch.
	keptScratch = 140 << 20
	// maxWaveScratch is the most that COMPUTE_TMPRING_SIZE can give a wave.
	maxWaveScratch = 8191 << 10
	scratchAlign   = 64 << 10
)

// engines counts the shader engines, among which scratch is shared equally.
func (d *device) engines() uint64 {
	return uint64(max(d.Geometry.Arrays/d.Geometry.ArraysPerEngine, 1))
}

// scratchUnit is the unit of a wave's scratch.
func (d *device) scratchUnit() uint64 { return uint64(d.Chip.Scratch.UnitBytes) }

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
func (q *queue) growScratch(lanes uint64) error {
	d, dispatch := q.device, q.stalledDispatch(lanes)
	if dispatch == nil {
		return errors.New("the queue asks for some, and none of its packets needs any")
	}
	waveBytes := alignUp(uint64(dispatch.PrivateSegmentSize)*lanes, d.scratchUnit())
	if waveBytes > maxWaveScratch {
		return fmt.Errorf("a kernel asks for %d bytes for each work-item, and the most is %d", dispatch.PrivateSegmentSize, maxWaveScratch/lanes)
	}
	if err := q.dropScratch(); err != nil {
		return err
	}

	// Best is a place for every wave that the GPU can hold, which later dispatches use too.
	slots := alignUp(uint64(d.ComputeUnits), d.engines()) * uint64(d.ScratchSlotsPerCU)
	if slots*waveBytes <= keptScratch {
		if err := q.allocateScratch(slots, waveBytes); !errors.Is(err, hal.ErrOutOfMemory) {
			return err
		}
	}
	// Otherwise this dispatch runs as many workgroups at once as there is memory for.
	groups, wavesPerGroup := d.occupancy(dispatch, lanes)
	groups = min(groups, slots/d.engines()/wavesPerGroup+1)
	q.descriptor.Properties.Or(aql.PropertyScratchOnce)
	for ; ; groups /= 2 {
		waves := min(groups*wavesPerGroup*d.engines(), slots)
		err := q.allocateScratch(waves, waveBytes)
		if err == nil {
			return nil
		}
		if groups == 1 || !errors.Is(err, hal.ErrOutOfMemory) {
			return fmt.Errorf("%d bytes for each of %d waves: %w", waveBytes, waves, err)
		}
	}
}

// occupancy returns how many workgroups of a dispatch each engine may be dealt, and the waves of one.
func (d *device) occupancy(dispatch *aql.Dispatch, lanes uint64) (groupsPerEngine, wavesPerGroup uint64) {
	const plenty = 1 << 24
	groups, items := uint64(1), uint64(1)
	for axis, size := range dispatch.WorkgroupSize {
		size := uint64(max(size, 1))
		groups = min(groups*max(alignUp(uint64(dispatch.GridSize[axis]), size)/size, 1), plenty)
		items *= size
	}
	groupsPerEngine = alignUp(groups, d.engines()) / d.engines()
	if d.Chip.Scratch.BatchesGroups {
		// An engine is dealt 256 work-items at a time, or 16 workgroups if they are fewer.
		groupsPerEngine = max(groupsPerEngine, min(alignUp(256, items)/items, 16))
	}
	return groupsPerEngine, alignUp(items, lanes) / lanes
}

func (q *queue) allocateScratch(waves, waveBytes uint64) error {
	addresses, err := reserve(waves*waveBytes, scratchAlign)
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
	q.describeScratch(waves, waveBytes)
	return nil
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
		counted = waves / d.engines()
	}
	q.descriptor.ComputeTmpringSize = uint32(min(counted, maxWaves) | waveBytes/d.scratchUnit()<<waveSizeShift)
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
