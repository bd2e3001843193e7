package hal

// FaultKind says what stopped a device.
type FaultKind string

// The kinds of fault.
const (
	// FaultMemory is an access to an address that is not mapped or not permitted.
	FaultMemory FaultKind = "memory fault"
	// FaultInstruction is an instruction that the device cannot execute.
	FaultInstruction FaultKind = "illegal instruction"
	// FaultTrap is a trap that a kernel raised, as a failed assertion does.
	FaultTrap FaultKind = "trap"
	// FaultQueue is a command that the device refused, or a reset.
	FaultQueue FaultKind = "queue error"
	// FaultCheck is a finding of the virtual GPU that hardware might let pass.
	FaultCheck FaultKind = "check failed"
	// FaultHostcall is a kernel's request that the host could not answer, such as a free of a wrong pointer.
	FaultHostcall FaultKind = "bad hostcall"
	// FaultDeadlock is a dispatch that can make no progress. The virtual GPU reports it, where hardware hangs.
	FaultDeadlock FaultKind = "deadlock"
)

// Check is the kind of mistake behind a [FaultCheck], by its name in the virtual GPU's option "ignore".
type Check string

// The kinds of finding.
const (
	// CheckBounds is an access outside the buffers or the LDS that a kernel was given, or after a free.
	CheckBounds Check = "bounds"
	// CheckConflict is two commands that use a byte, one of them writing, with no barrier or fence between them.
	CheckConflict Check = "conflict"
	// CheckRace is the same between two waves of one dispatch.
	CheckRace Check = "race"
	// CheckUninitialized is a result, an address or a branch that depends on memory that nobody wrote.
	CheckUninitialized Check = "uninitialized"
	// CheckBarrier is a barrier that part of a workgroup skips.
	CheckBarrier Check = "barrier"
	// CheckWaitcnt is a register that is used before the wait for its load.
	CheckWaitcnt Check = "waitcnt"
	// CheckWaitStates is an instruction that follows another more closely than the chip allows.
	CheckWaitStates Check = "wait-states"
	// CheckAtomic is an atomic operation that the chip lacks for that kind of memory.
	CheckAtomic Check = "atomic"
	// CheckArgument is an argument of another type than its parameter.
	CheckArgument Check = "argument"
	// CheckNaN is a NaN that an instruction made of numbers. Only the option nan=stop reports it.
	CheckNaN Check = "nan"
)

// FaultError describes what stopped a device or a queue. It matches [ErrDeviceLost],
// or [ErrQueueLost] if it is Confined. What is not known is left zero.
type FaultError struct {
	Kind FaultKind
	// Check says which check failed, if Kind is [FaultCheck].
	Check Check
	// Assertion is the failed one behind a [FaultTrap], if the kernel reported one. Detail then describes it.
	Assertion *Assertion
	// Detail is the runtime's own account.
	Detail string
	// Address is the device address that was accessed. Hardware reports only its page.
	Address uint64
	// AddressUnknown tells a memory fault that comes with no address, as an ECC error does, from one at null.
	AddressUnknown bool
	// Buffer describes the live buffer nearest to Address, unless all are far from it.
	Buffer string
	// Kernels names the kernels that were in flight.
	Kernels []string
	// Commands holds the commands of lists that may have caused it. The virtual GPU names the one
	// that did, or the two of a conflict. On hardware, a command outside any list may be the cause instead.
	Commands []CommandRange
	// Site is where a kernel stopped. Only the virtual GPU knows it.
	Site *FaultSite
	// Earlier is the other site of a finding that has two, such as the first access of a race.
	Earlier *FaultSite
	// Confined is set if only one dedicated queue has stopped.
	Confined bool
}

// CommandRange is consecutive commands of one list, from First to Last.
type CommandRange struct{ First, Last ListCommand }

// ListCommand is a command of a list.
type ListCommand struct {
	// Index counts the list's commands from zero. Barriers, and commands with nothing to do, are not counted.
	Index int
	// Name is that of the kernel or the transfer.
	Name string
	// Group holds the names of the debug groups that were open, joined by slashes.
	Group string
}

// FaultSite is the instruction and work-item at which a kernel stopped.
type FaultSite struct {
	Kernel string
	// Offset is the instruction's distance in bytes from the kernel's entry.
	Offset int64
	// Instruction holds the mnemonic, if there is one, and the encoding.
	Instruction     string
	Group, WorkItem [3]uint32
	// Frames holds the instruction's place in the source, and then the calls that led there, inlined or
	// not. It is empty if the code has no debugging information, which a compiler adds for -g.
	Frames []SourceFrame
}

// SourceFrame is a place in a kernel's source. What is not known is left zero.
type SourceFrame struct {
	Function, File string
	Line, Column   int
}

// Unwrap returns [ErrDeviceLost] or [ErrQueueLost].
func (e *FaultError) Unwrap() error {
	if e != nil && e.Confined {
		return ErrQueueLost
	}
	return ErrDeviceLost
}
