package coherence

import "fmt"

// Problem is a way to break the memory model.
type Problem uint8

// The problems.
const (
	Unordered Problem = iota + 1 // nothing makes one packet wait for the other
	NoRelease                    // the writer's data was not released widely enough
	NoAcquire                    // the reader did not acquire widely enough after that
	HostWrite                    // the host changed what the GPU had cached, and no acquire followed
	Unflushed                    // the host wrote VRAM, and no flush followed
)

// Report is a breach of the memory model by a packet.
type Report struct {
	Problem    Problem
	Addr, Size uint64
	Wrote      bool   // whether the packet wrote the bytes; if not, it read them
	Arguments  bool   // whether they are its kernel's arguments
	Scope      Scope  // of the fence that is missing
	Other      Origin // the packet that used the bytes before, unless that was the host
	OtherWrote bool
}

// Origin names a packet.
type Origin struct {
	Queue  uint32
	Index  uint64
	Kernel string // may be empty
}

func (o Origin) String() string {
	s := fmt.Sprintf("packet %d of queue %d", o.Index, o.Queue)
	if o.Kernel != "" {
		s += " (" + o.Kernel + ")"
	}
	return s
}

func (r *Report) Error() string {
	access := fmt.Sprintf("%s %d bytes at %#x", verb(r.Wrote), r.Size, r.Addr)
	if r.Arguments {
		access = fmt.Sprintf("read %d bytes of arguments at %#x", r.Size, r.Addr)
	}
	switch r.Problem {
	case Unordered:
		return fmt.Sprintf("conflict: %s that %s %s, with no barrier or wait between them", access, r.Other, verb(r.OtherWrote))
	case NoRelease:
		return fmt.Sprintf("stale data: %s that %s wrote, with no %s-scope release since", access, r.Other, r.Scope)
	case NoAcquire:
		return fmt.Sprintf("stale data: %s that %s wrote, with no %s-scope acquire after its release", access, r.Other, r.Scope)
	case Unflushed:
		return fmt.Sprintf("stale data: %s that the host wrote to VRAM, with no flush since", access)
	case HostWrite:
	}
	return fmt.Sprintf("stale data: %s that changed outside this GPU after it cached them, with no %s-scope acquire since",
		access, r.Scope)
}

func verb(wrote bool) string {
	if wrote {
		return "wrote"
	}
	return "read"
}
