package command

import (
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/encode"
)

// appendCommand adds the command that s has just built.
func appendCommand(s *encode.Recorder) error {
	if s.Command.Op == 0 {
		return nil
	}
	if s.Count == math.MaxInt32 {
		return fmt.Errorf("%w: a list holds %d commands at most", hal.ErrOutOfRange, s.Count)
	}
	if err := holdResources(s); err != nil {
		return fmt.Errorf("%s: %w", s.Label(), err)
	}
	if s.InOrder {
		if err := endRun(s); err != nil {
			return err
		}
	}
	if len(s.Pending) == hal.MaxCommands || s.PendingBytes+len(s.Command.Data) > hal.MaxCommandBytes {
		full := len(s.Pending)
		if err := endSegment(s); err != nil {
			return err
		}
		// The list is a long one, and growing these step by step would make much garbage.
		s.Pending, s.Labels = make([]hal.Command, 0, full), make([]encode.Label, 0, full)
	}
	if cap(s.Run)-len(s.Run) < len(s.Accesses) {
		s.Run = slices.Grow(s.Run, len(s.Run)) // Append would copy a long run five times over.
	}
	for _, access := range s.Accesses {
		access.Command = s.Count
		s.Run = append(s.Run, access)
	}
	s.EachRange(func(r *hal.Range) {
		if r.Buffer == nil {
			r.Slot = tableEntry(s, &s.Accesses[r.Slot])
		}
	})
	s.Pending = append(s.Pending, s.Command)
	command := &s.Pending[len(s.Pending)-1]
	command.Barrier = s.Count == s.Ordered
	command.Data, command.Bindings = keep(&s.DataStore, command.Data), keep(&s.BindingStore, command.Bindings)
	s.Labels = append(s.Labels, encode.Label{Name: s.Label(), Group: s.Groups.Path(), Op: command.Op})
	s.PendingBytes += len(command.Data)
	s.Count++
	return nil
}

// keep returns a lasting copy of items. Copies share the array of store, so that
// a long list is not millions of objects for the collector.
func keep[T byte | hal.Binding](store *[]T, items []T) []T {
	const mostShared = 4096
	if cap(*store)-len(*store) < len(items) {
		*store = make([]T, 0, max(len(items), min(2*cap(*store), mostShared)))
	}
	start := len(*store)
	*store = append(*store, items...)
	return slices.Clip((*store)[start:])
}

// holdResources keeps what the command uses alive for as long as the recording.
func holdResources(s *encode.Recorder) error {
	recording := s.Recording
	reach := recording.AccessibleBy
	for i := range s.Accesses {
		m := s.Accesses[i].Memory
		if _, own := s.Slots[m]; m.Placement == core.Slot && !own {
			return m.CheckAllocated()
		}
		if m.Placement == core.Fixed {
			if err := hold(recording, &m.Resource); err != nil {
				return err
			}
			reach &= m.AccessibleBy
			recording.HoldsImport = recording.HoldsImport || m.Imported
		}
	}
	if reach == 0 {
		return fmt.Errorf("%w: no one GPU can access all of the list's buffers; copy between GPUs on a queue or a stream", hal.ErrMemoryType)
	}
	if f := s.Function; f != nil {
		if err := hold(recording, &f.Executable.Resource); err != nil {
			return err
		}
		if _, named := s.Kernels[f]; !named {
			s.Kernels[f] = struct{}{}
			recording.Kernels.Names = append(recording.Kernels.Names, f.Info.Name)
		}
	}
	recording.AccessibleBy = reach
	return nil
}

func hold(recording *encode.Recording, r *core.Resource) error {
	if _, held := recording.Held[r]; held {
		return nil
	}
	err := r.Retain()
	if err == nil {
		recording.Held[r] = struct{}{}
	}
	return err
}

// tableEntry returns the place in the driver's table of memory that has no
// fixed address, and notes what the access needs of it.
func tableEntry(s *encode.Recorder, access *encode.Access) int {
	recording := s.Recording
	index, ok := recording.EntryOf[access.Memory]
	if !ok {
		index = len(recording.Entries)
		recording.EntryOf[access.Memory] = index
		recording.Entries = append(recording.Entries, encode.Entry{Memory: access.Memory, Slot: s.Slots[access.Memory]})
	}
	entry := &recording.Entries[index]
	entry.Mode |= access.Mode
	entry.Align = max(entry.Align, access.Align)
	if s.Command.Op != hal.OpDispatch {
		// Even a copy of rows needs all of its pages.
		entry.Mode |= encode.Exact
		entry.Target = entry.Target || access.Mode&encode.Write != 0
	}
	return index
}

// endRun records a barrier, and checks the commands since the one before.
func endRun(s *encode.Recorder) error {
	var hasSlot, canConflict bool
	for _, access := range s.Run {
		hasSlot = hasSlot || access.Memory.Placement == core.Slot
		canConflict = canConflict || access.Mode&(encode.Exact|encode.NoAlias) != 0
	}
	if hasSlot && canConflict && len(s.Run) > 1 {
		s.Recording.Rechecks = append(s.Recording.Rechecks, slices.Clone(s.Run))
	}
	s.Failure = encode.CheckConcurrent(s.Run)
	s.Run, s.Ordered = s.Run[:0], s.Count
	return s.Failure
}

// endSegment hands the pending commands to the driver.
func endSegment(s *encode.Recorder) error {
	if len(s.Pending) == 0 {
		return nil
	}
	recording := s.Recording
	recording.Segments = append(recording.Segments, encode.Segment{Labels: s.Labels})
	segment := &recording.Segments[len(recording.Segments)-1]
	for gpu := range s.Device.Info.GPUs {
		compiled, err := s.Device.HAL.NewCommandBuffer(gpu, s.Pending)
		if err != nil {
			s.Failure = fmt.Errorf("preparing the command list: %w", err)
			return s.Failure
		}
		segment.ByGPU = append(segment.ByGPU, compiled)
	}
	s.Pending, s.Labels, s.PendingBytes = nil, nil, 0
	return nil
}
