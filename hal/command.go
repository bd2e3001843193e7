package hal

import "fmt"

// Bounds on what the front hands to a driver. It splits what is larger.
const (
	// MaxUpdateBytes bounds the Data of one [OpUpdate].
	MaxUpdateBytes = 64 << 10
	// MaxCommands bounds the commands of one [CommandBuffer].
	MaxCommands = 1024
	// MaxCommandBytes bounds the Data of all commands of one [CommandBuffer].
	MaxCommandBytes = 256 << 10
)

// Op says what a [Command] does.
type Op uint8

// The operations. None is ever empty, and no target overlaps its source.
const (
	// OpFill repeats Pattern over Target.
	OpFill Op = iota + 1
	// OpUpdate writes Data to Target.
	OpUpdate
	// OpCopy copies Source to Target, at any alignment.
	OpCopy
	// OpCopyRect copies the rows of Rect from Source to Target.
	OpCopyRect
	// OpDispatch runs Function over Launch, with the arguments in Data and Bindings.
	OpDispatch
)

// String returns the operation's name.
func (op Op) String() string {
	switch op {
	case OpFill:
		return "fill"
	case OpUpdate:
		return "update"
	case OpCopy:
		return "copy"
	case OpCopyRect:
		return "copy-rect"
	case OpDispatch:
		return "dispatch"
	}
	return fmt.Sprintf("Op(%d)", uint8(op))
}

// Command is one piece of work for a queue. Fields that its Op does not name
// are meaningless.
type Command struct {
	Op Op
	// Barrier makes the command start after all earlier ones of its command
	// buffer have ended, and see what they wrote. Without it, it may overlap
	// those since the last barrier.
	Barrier bool

	Target, Source Range
	// Pattern is the fill's value, repeated to four bytes, with Target's first
	// byte lowest. PatternSize is its period, 1, 2 or 4, which divides
	// Target's address and length.
	Pattern     uint32
	PatternSize uint8
	Rect        Rect

	// Data is an update's bytes, or a dispatch's argument block.
	Data     []byte
	Function Function
	Launch   Launch
	// Bindings holds the buffers whose addresses the driver puts into its
	// copy of the argument block.
	Bindings []Binding
	// Scalars holds the arguments that each submission of a command buffer sets.
	// It is empty for a single command, and without [CapScalarSlots].
	Scalars []Scalar
	// Mistyped is one more than the first parameter that does not accept its argument, or zero.
	// It has a meaning only for a [TypedFunction].
	Mistyped int
}

// Scalar gives an entry of [Submission.Scalars] to a kernel parameter of at most
// eight bytes. The parameter takes the entry's lowest bytes.
type Scalar struct {
	// Param indexes [FunctionInfo.Params], and Slot the entries.
	Param, Slot int
}

// Range is a part of a buffer, or of a binding table's entry.
type Range struct {
	// Buffer is nil if the range is relative to the table's entry Slot.
	Buffer Buffer
	// Address is the device address of the range's first byte, if Buffer is set.
	Address        uint64
	Offset, Length int64
	Slot           int
}

// In returns r itself, or the part of the table that r stands for. It is
// the zero Range if the table has no such slot.
func (r Range) In(table []Range) Range {
	if r.Buffer != nil {
		return r
	}
	if r.Slot < 0 || r.Slot >= len(table) {
		return Range{}
	}
	entry := table[r.Slot]
	return Range{
		Buffer:  entry.Buffer,
		Address: entry.Address + uint64(r.Offset),
		Offset:  entry.Offset + r.Offset,
		Length:  r.Length,
	}
}

// Binding gives a buffer to a kernel parameter.
type Binding struct {
	// Param indexes [FunctionInfo.Params].
	Param int
	Range Range
}

// Rect is the shape of a two-dimensional copy, in bytes and rows.
type Rect struct {
	// Width is the bytes copied from each of Rows rows.
	Width, Rows int64
	// TargetPitch and SourcePitch are the distances between the rows' starts.
	TargetPitch, SourcePitch int64
}

// Launch is the shape of a dispatch, within the device's [Limits].
type Launch struct {
	// Groups counts the workgroups, each of Size work-items.
	Groups, Size [3]uint32
	// Offset is the global id of the first work-item.
	Offset [3]uint32
	// Dimensions is 1, 2 or 3.
	Dimensions uint8
	// Cooperative asks that all workgroups be resident at once, so that they may wait for each
	// other, whatever other such launches there are. They fit the GPU, and Indirect is not set.
	Cooperative bool
	// SharedBytes is workgroup-shared memory on top of the kernel's own.
	SharedBytes uint32
	// Indirect replaces Groups if its Length is not zero. It holds three
	// aligned uint32 counts, to be read when the dispatch is about to start.
	// A zero count runs nothing, and a count past the limits is a failure.
	Indirect Range
}

// CommandBuffer is a list of commands in the form that a driver submits
// fastest. It may be in flight many times at once, on any queue of its GPU.
type CommandBuffer interface {
	// Close releases the command buffer. No work is using it.
	Close() error
}
