package encode

import (
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// appendCommand adds the command that the builder holds.
func (r *Recorder) appendCommand() error {
	if r.builder.Command.Op == 0 {
		return nil
	}
	if r.count == math.MaxInt32 {
		return fmt.Errorf("%w: a list holds %d commands at most", hal.ErrOutOfRange, r.count)
	}
	if err := r.holdResources(); err != nil {
		return fmt.Errorf("%s: %w", r.builder.Label(), err)
	}
	if r.inOrder {
		if err := r.barrier(); err != nil {
			return err
		}
	}
	if r.builder.NeedsScratch() {
		if err := r.bindScratch(); err != nil {
			return err
		}
	}
	if len(r.pending) == hal.MaxCommands || r.pendingBytes+len(r.builder.Command.Data) > hal.MaxCommandBytes {
		full := len(r.pending)
		if err := r.endSegment(); err != nil {
			return err
		}
		// This is a long list. Start the next segment at full size, to make less garbage.
		r.pending, r.labels = make([]hal.Command, 0, full), make([]Label, 0, full)
	}
	if cap(r.sinceBarrier)-len(r.sinceBarrier) < len(r.builder.Accesses) {
		// Double it: append grows a long slice by only a quarter, and so copies it more often.
		r.sinceBarrier = slices.Grow(r.sinceBarrier, len(r.sinceBarrier))
	}
	for _, access := range r.builder.Accesses {
		access.Command = r.count
		r.sinceBarrier = append(r.sinceBarrier, access)
	}
	if r.builder.Function != nil {
		r.builder.ListBindings()
	}
	r.noteDemands()
	r.builder.EachRange(func(operand *hal.Range) {
		if operand.Buffer == nil {
			operand.Slot = r.placeInTable(r.entryFor(&r.builder.Accesses[operand.Slot]))
		}
	})
	r.pending = append(r.pending, r.builder.Command)
	command := &r.pending[len(r.pending)-1]
	command.Barrier = r.count == r.barrierAt
	r.arena.keepCommand(command)
	r.labels = append(r.labels, r.builder.Describe(r.groups.Path()))
	r.pendingBytes += len(command.Data)
	r.count++
	return nil
}

// holdResources keeps what the command uses alive for as long as the recording.
func (r *Recorder) holdResources() error {
	recording := r.recording
	accessibleBy := recording.AccessibleBy
	for i := range r.builder.Accesses {
		m := r.builder.Accesses[i].Memory
		if _, own := r.slots[m]; m.Placement == core.Slot && !own {
			return m.CheckAllocated()
		}
		if m.Placement == core.Fixed {
			if err := recording.hold(&m.Resource); err != nil {
				return err
			}
			accessibleBy &= m.AccessibleBy
			recording.Exposure.Add(m)
			recording.holdsImport = recording.holdsImport || m.Imported
			if m.Pages != nil {
				recording.Paged[r.builder.Accesses[i].Span] = struct{}{}
			}
		}
	}
	if accessibleBy == 0 {
		return fmt.Errorf("%w: no one GPU can access all of the list's buffers; copy between GPUs on a queue or a stream", hal.ErrMemoryType)
	}
	if f := r.builder.Function; f != nil {
		if err := recording.hold(&f.Executable.Resource); err != nil {
			return err
		}
		if _, named := r.functions[f]; !named {
			r.functions[f] = struct{}{}
			recording.Kernels.Names = append(recording.Kernels.Names, f.Info.Name)
		}
	}
	recording.AccessibleBy = accessibleBy
	recording.HasRawPointers = recording.HasRawPointers || r.builder.HasRawPointers()
	return nil
}

// placeInTable returns where the unfinished segment's table has an entry.
func (r *Recorder) placeInTable(entry int) int {
	place, ok := r.placeOf[entry]
	if !ok {
		place = len(r.table)
		r.placeOf[entry], r.table = place, append(r.table, entry)
	}
	return place
}

// entryFor returns the recording's entry for memory that has no
// fixed address, and notes what the access needs of it.
func (r *Recorder) entryFor(access *Access) int {
	recording := r.recording
	index, ok := recording.entryOf[access.Memory]
	if !ok {
		index = len(recording.entries)
		recording.entryOf[access.Memory] = index
		recording.entries = append(recording.entries, tableEntry{Memory: access.Memory, Slot: r.slots[access.Memory]})
	}
	entry := &recording.entries[index]
	entry.Mode |= access.Mode
	entry.Align = max(entry.Align, access.Align)
	if r.builder.Command.Op != hal.OpDispatch {
		// A transfer needs every page of its span mapped, even a copy of rows with gaps.
		entry.Mode |= Exact
		entry.Target = entry.Target || access.Mode&Write != 0
	}
	return index
}

// barrier records a barrier, and checks the commands since the one before.
func (r *Recorder) barrier() error {
	var hasSlot, canConflict bool
	for _, access := range r.sinceBarrier {
		hasSlot = hasSlot || access.Memory.Placement == core.Slot
		canConflict = canConflict || access.Mode&(Exact|NoAlias) != 0
	}
	if hasSlot && canConflict && len(r.sinceBarrier) > 1 {
		r.recording.rechecks = append(r.recording.rechecks, slices.Clone(r.sinceBarrier))
	}
	r.failure = checkConcurrent(r.sinceBarrier)
	r.sinceBarrier, r.barrierAt, r.scratchUsed = r.sinceBarrier[:0], r.count, 0
	return r.failure
}

// endSegment hands the pending commands to the driver.
func (r *Recorder) endSegment() error {
	if len(r.pending) == 0 {
		return nil
	}
	recording := r.recording
	recording.Segments = append(recording.Segments, Segment{Labels: r.labels, Entries: r.table})
	segment := &recording.Segments[len(recording.Segments)-1]
	d := r.builder.Device
	for gpu := range d.Info.GPUs {
		compiled, err := core.MakeWithRoom(d, func() (hal.CommandBuffer, error) { return d.HAL.NewCommandBuffer(gpu, r.pending) })
		if err != nil {
			r.failure = fmt.Errorf("preparing the command list: %w", err)
			return r.failure
		}
		segment.ByGPU = append(segment.ByGPU, compiled)
	}
	r.pending, r.labels, r.pendingBytes, r.table = nil, nil, 0, nil
	clear(r.placeOf)
	return nil
}
