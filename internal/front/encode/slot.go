package encode

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// slot is what a recording asks of one of an execution's arguments.
type slot struct {
	// scalar is a number of the slot's type. It is empty if the slot takes a buffer.
	scalar Arg
	// demands holds the parameters that take the slot and have a contract, one for
	// each element type and divisor.
	demands []demand
}

// demand is a parameter of a kernel with a [core.Contract].
type demand struct {
	function *core.Function
	index    int
}

func (d demand) param() *hal.Param { return &d.function.Info.Params[d.index] }
func (d demand) divisor() uint32   { return d.function.Contract.Assumptions[d.index].Divisor }

// Slot returns a placeholder for size bytes of a buffer that each execution binds.
func (r *Recorder) Slot(size int64) (placeholder *core.Buffer, err error) {
	err = r.change(func() error {
		if size <= 0 {
			return fmt.Errorf("%w: a slot of %d bytes", hal.ErrInvalidArgument, size)
		}
		index := r.recording.Slots()
		r.recording.slots = append(r.recording.slots, slot{})
		placeholder = &r.newSlot(index, fmt.Sprintf("slot %d", index), size).Whole
		return nil
	})
	return placeholder, err
}

func (r *Recorder) newSlot(index int, name string, size int64) *core.Memory {
	m := &core.Memory{Placement: core.Slot, Name: name}
	m.Describe(r.builder.Device, hal.Allocation{Size: size})
	r.slots[m] = index
	return m
}

// Scalar returns a placeholder for a number of the same type as like, which each execution binds.
func (r *Recorder) Scalar(like Arg) (placeholder Arg, err error) {
	err = r.change(func() error {
		if err := r.builder.Device.Info.Require(hal.CapScalarSlots); err != nil {
			return err
		}
		if like.size() > maxScalarBytes {
			return fmt.Errorf("%w: a scalar slot of %d bytes; it holds %d at most", hal.ErrInvalidArgument, like.size(), maxScalarBytes)
		}
		recording := r.recording
		placeholder = scalarArg(recording, len(recording.scalarSlots), &like)
		recording.scalarSlots = append(recording.scalarSlots, recording.Slots())
		recording.slots = append(recording.slots, slot{scalar: like})
		return nil
	})
	return placeholder, err
}

const maxScalarBytes = 8

// packScalar leaves a parameter for each execution to set.
func (b *Builder) packScalar(index int, param *hal.Param, arg *Arg) error {
	if arg.recording() != b.recording {
		return fmt.Errorf("%w: the scalar slot is a placeholder, which only its own recorder takes", hal.ErrInvalidArgument)
	}
	if arg.size() != int(param.Size) {
		return fmt.Errorf("%w: the kernel takes %d bytes, and the scalar slot has %d", hal.ErrInvalidArgument, param.Size, arg.size())
	}
	b.Command.Scalars = append(b.Command.Scalars, hal.Scalar{Param: index, Slot: int(arg.low)})
	return nil
}

// noteDemands records what the dispatch in the builder assumes of its slots.
func (r *Recorder) noteDemands() {
	f, c := r.builder.Function, &r.builder.Command
	if f == nil || f.Contract == nil {
		return
	}
	for _, scalar := range c.Scalars {
		r.recording.slots[r.recording.scalarSlots[scalar.Slot]].add(demand{f, scalar.Param})
	}
	for _, binding := range c.Bindings {
		if binding.Range.Buffer != nil {
			continue
		}
		if index, ok := r.slots[r.builder.Accesses[binding.Range.Slot].Memory]; ok && index != scratchSlot {
			r.recording.slots[index].add(demand{f, binding.Param})
		}
	}
}

func (s *slot) add(d demand) {
	same := func(old demand) bool { return old.param().Element == d.param().Element && old.divisor() == d.divisor() }
	if !slices.ContainsFunc(s.demands, same) {
		s.demands = append(s.demands, d)
	}
}

// check returns an error unless arg may be bound to the slot. A buffer's length and
// alignment are left to bindSlot.
func (s *slot) check(arg *Arg) error {
	want, isScalar := &s.scalar, s.isScalar()
	switch kind := arg.kind(); {
	case !isScalar && kind != ArgBuffer && kind != ArgRange && (kind != ArgPointer || arg.low != 0):
		return fmt.Errorf("%w: it takes a buffer, and got %s", hal.ErrInvalidArgument, argNames[kind])
	case isScalar && kind != ArgNumber:
		return fmt.Errorf("%w: it takes a number from command.Value, and got %s", hal.ErrInvalidArgument, argNames[kind])
	case isScalar && (arg.size() != want.size() || arg.isFloat() != want.isFloat()):
		return fmt.Errorf("%w: it takes %s of %d bytes, and got %s of %d",
			hal.ErrInvalidArgument, want.numberKind(), want.size(), arg.numberKind(), arg.size())
	}
	for _, d := range s.demands {
		var err error
		if !isScalar && d.param().Element != 0 {
			err = checkElement(arg, d.param())
		} else if isScalar && d.divisor() > 1 {
			err = checkDivisor(arg.low, arg.size(), d.divisor())
		}
		if err != nil {
			return dispatchError(d.function, argumentError(d.index, d.param(), err))
		}
	}
	return nil
}

func (s *slot) isScalar() bool { return s.scalar.kind() == ArgNumber }
