package isa

import (
	"fmt"
	"strings"

	"github.com/gohal/gohal/internal/sim/access"
)

// FaultKind says what stopped a kernel.
type FaultKind uint8

// The kinds of fault.
const (
	FaultUnmapped   FaultKind = iota + 1 // Access names an address with no mapping
	FaultPermission                      // Access is not allowed by its page
	FaultMisaligned                      // Access is an atomic that is not naturally aligned
	FaultCheck                           // a check failed, and Err says how; Access is set if one is to blame
	FaultIllegal                         // an unknown, unsupported or malformed instruction
	FaultTrap                            // s_trap; TrapID is its operand
	FaultLaunch                          // the launch or descriptor is invalid; no code ran
	FaultDeadlock                        // the workgroups wait for each other in vain; Access is what one polls, if any
)

// String describes the kind in a few words.
func (k FaultKind) String() string {
	return [...]string{
		"fault", "unmapped address", "page permission violated", "misaligned atomic",
		"check failed", "illegal instruction", "trap", "invalid launch", "deadlock",
	}[k]
}

// Fault is the first thing that went wrong in a dispatch.
type Fault struct {
	Kind   FaultKind
	Access access.Access // for the memory faults
	TrapID uint8
	Err    error // the cause in more detail, or nil
	// Finding is the check that failed, for FaultCheck.
	Finding access.Checks

	// Site is where the dispatch stopped. Its PC is 0 if no code had started.
	Site
	// Earlier is the other site of a finding that has two, or nil.
	Earlier *Site
}

// Site is an instruction, and the work-item that ran it.
type Site struct {
	PC        uint64
	Offset    int64    // of PC from the kernel's entry point
	Mnemonic  string   // empty if unknown
	Encoding  []uint32 // empty if it could not be fetched
	Workgroup [3]uint32
	WorkItem  [3]uint32 // within the workgroup; the first active one if no single lane is to blame
	// Callers holds the offsets of the calls that led there, the latest first. An Earlier site has none.
	Callers []int64
}

// Error describes the fault on one line.
func (f *Fault) Error() string {
	var b strings.Builder
	b.WriteString(f.Kind.String())
	switch {
	case f.Access.Size != 0:
		fmt.Fprintf(&b, ": %s of %d bytes at %#x", f.Access.Kind, f.Access.Size, f.Access.Addr)
	case f.Kind == FaultTrap:
		fmt.Fprintf(&b, " %d", f.TrapID)
	}
	if f.Err != nil {
		fmt.Fprintf(&b, ": %v", f.Err)
	}
	if f.PC != 0 {
		fmt.Fprintf(&b, " (%s)", f.describe())
	}
	if f.Earlier != nil {
		fmt.Fprintf(&b, " (earlier: %s)", f.Earlier.describe())
	}
	return b.String()
}

func (s *Site) describe() string {
	return fmt.Sprintf("%s at kernel offset %#x, workgroup %v, work-item %v",
		strings.TrimSpace(fmt.Sprintf("%s %08x", s.Mnemonic, s.Encoding)), s.Offset, s.Workgroup, s.WorkItem)
}

// Unwrap returns Err.
func (f *Fault) Unwrap() error { return f.Err }
