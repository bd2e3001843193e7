package container

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/target"
)

// Device describes what code is to be picked for.
type Device struct {
	Target target.ID
	// NoGeneric rules out code for generic targets, which ROCr loads only from ROCm 6.4 on.
	NoGeneric bool
}

func (d Device) rank(e *Entry) int {
	if d.NoGeneric && e.Target.Processor.Chip().Generic {
		return 0
	}
	return e.Target.Rank(d.Target)
}

// Selection is the part of a file that a device runs. It finds the entry that
// defines a name, and remembers only names, never code.
type Selection struct {
	// Entries has the best entry of each group that has one: the best suited first,
	// and then in the file's order. There is at least one. It is not to be modified.
	Entries []*Entry

	file     *File
	device   target.ID
	unserved int // groups with nothing for the device

	// names has a lock of its own, so that a known name never waits for an entry to be read.
	namesMu sync.Mutex
	names   map[definition]*Entry

	mu         sync.Mutex // guards the rest, and is taken before namesMu
	indexed    int        // Entries[:indexed] are in names
	unreadable error      // from the first entry that could not be indexed
}

type definition struct {
	kind, name string
}

const (
	kernelDefinition = "kernel"
	globalDefinition = "global variable"
)

// Select picks the entries for a device. It reads nothing. If none suits, the error
// matches [hal.ErrIncompatible], and names what the file has and what the device is.
func (f *File) Select(device Device) (*Selection, error) {
	best := make([]*Entry, f.groups)
	for _, e := range f.Entries {
		if rival := best[e.Group]; rival == nil || device.rank(e) > device.rank(rival) {
			best[e.Group] = e
		}
	}
	s := &Selection{file: f, device: device.Target, names: make(map[definition]*Entry)}
	for _, e := range best {
		switch {
		case e == nil:
		case device.rank(e) == 0:
			s.unserved++
		default:
			s.Entries = append(s.Entries, e)
		}
	}
	if len(s.Entries) == 0 {
		return nil, f.mismatch(device)
	}
	slices.SortStableFunc(s.Entries, func(a, b *Entry) int { return cmp.Compare(device.rank(b), device.rank(a)) })
	s.Entries = withoutSuperseded(s.Entries)
	return s, nil
}

// withoutSuperseded drops each IREE code object whose exports all come from earlier
// ones. A .vmfb does not say which of its executables are variants of one another.
func withoutSuperseded(entries []*Entry) []*Entry {
	exported := make(map[string]bool)
	var kept []*Entry
	for _, e := range entries {
		before := len(exported)
		for _, export := range e.Exports {
			exported[export.Name] = true
		}
		if len(e.Exports) == 0 || len(exported) > before {
			kept = append(kept, e)
		}
	}
	return kept
}

// FindKernel returns the first entry that has a kernel of that name. It describes
// entries until it finds one, and each at most once in the life of the Selection.
func (s *Selection) FindKernel(name string) (*Entry, error) {
	return s.find(definition{kernelDefinition, name})
}

// FindGlobal is [Selection.FindKernel] for a global variable.
func (s *Selection) FindGlobal(name string) (*Entry, error) {
	return s.find(definition{globalDefinition, name})
}

func (s *Selection) find(want definition) (*Entry, error) {
	for more := true; more && s.known(want) == nil; {
		more = s.indexNext(want)
	}
	if e := s.known(want); e != nil {
		return e, nil
	}
	// All is indexed, so unreadable no longer changes.
	if s.unreadable != nil {
		return nil, fmt.Errorf("looking for %s %q: %w", want.kind, want.name, s.unreadable)
	}
	err := fmt.Errorf("%w: the code for %v has no %s %q", hal.ErrNotFound, s.device, want.kind, want.name)
	if s.unserved > 0 {
		err = fmt.Errorf("%w; %d of the file's parts have no code that this device can load", err, s.unserved)
	}
	return nil, s.file.withUnreadable(err)
}

func (s *Selection) known(want definition) *Entry {
	s.namesMu.Lock()
	defer s.namesMu.Unlock()
	return s.names[want]
}

// indexNext indexes one more entry, unless another caller has just found want. It reports whether any are left.
func (s *Selection) indexNext(want definition) (more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known(want) == nil && s.indexed < len(s.Entries) {
		s.index(s.Entries[s.indexed])
		s.indexed++
	}
	return s.indexed < len(s.Entries)
}

// index passes over an unreadable entry, so that it does not hide the rest of a library.
func (s *Selection) index(e *Entry) {
	info, err := e.Describe()
	if err != nil {
		s.unreadable = cmp.Or(s.unreadable, err)
		return
	}
	s.namesMu.Lock()
	defer s.namesMu.Unlock()
	add := func(d definition) {
		if s.names[d] == nil {
			s.names[d] = e
		}
	}
	for i := range info.Kernels {
		add(definition{kernelDefinition, info.Kernels[i].Name})
	}
	for _, g := range info.Globals {
		add(definition{globalDefinition, g.Name})
	}
}
