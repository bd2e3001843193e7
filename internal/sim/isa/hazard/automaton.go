package hazard

import (
	"hash/maphash"
	"slices"
	"sync"
)

const (
	// maxShortcuts is how many transitions a block keeps for itself.
	maxShortcuts = 16
	// maxTransitions is how many an automaton keeps. Each branch around a load can double the
	// states that follow it, so when there are more it forgets them all, and learns anew.
	maxTransitions = 1 << 15
)

// Automaton remembers which state follows another through a block. It keeps one copy of equal
// states, so that they compare as pointers. Its zero value is ready for concurrent use.
type Automaton struct {
	mu          sync.RWMutex
	states      map[uint64]*State // by their hashes
	transitions map[transitionKey]transition
}

type transition struct {
	from, to *State
	path     Path
}

type transitionKey struct {
	block *Block
	from  *State
	path  uint64 // its hash
}

func (t *transition) matches(from *State, path Path) bool {
	return t.from == from && t.path.Last == path.Last && slices.Equal(t.path.Detours, path.Detours)
}

// Step returns the state of a wave that has taken a path through b, and the first finding on the way, if any.
func (a *Automaton) Step(from *State, b *Block, path Path) (*State, *Finding) {
	var shortcuts []transition
	if known := b.shortcuts.Load(); known != nil {
		shortcuts = *known
	}
	for i := range shortcuts {
		if t := &shortcuts[i]; t.matches(from, path) {
			return t.to, nil
		}
	}
	key := transitionKey{b, from, hash(path.Last, path.Detours)}
	a.mu.RLock()
	t, ok := a.transitions[key]
	a.mu.RUnlock()
	if ok && t.matches(from, path) {
		return t.to, nil
	}
	to, finding := b.walk(from, path)
	if finding != nil {
		return &to, finding
	}
	return a.learn(key, path, &to), nil
}

// learn records a transition, and returns the automaton's copy of the state that it leads to.
func (a *Automaton) learn(key transitionKey, path Path, to *State) *State {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.transitions == nil || len(a.transitions) >= maxTransitions {
		a.states, a.transitions = map[uint64]*State{}, map[transitionKey]transition{}
	}
	t := transition{key.from, a.intern(to), Path{path.Last, slices.Clone(path.Detours)}}
	a.transitions[key] = t
	shortcuts := []transition{t}
	if known := key.block.shortcuts.Load(); known != nil {
		shortcuts = append(slices.Clip(*known), t)
	}
	if len(shortcuts) <= maxShortcuts {
		key.block.shortcuts.Store(&shortcuts)
	}
	return t.to
}

func (a *Automaton) intern(s *State) *State {
	if len(s.loads) == 0 && len(s.pipeline) == 0 {
		return nil
	}
	sum := hash(hash(0, s.loads), s.pipeline)
	if known := a.states[sum]; known != nil && slices.Equal(known.loads, s.loads) && slices.Equal(known.pipeline, s.pipeline) {
		return known
	}
	a.states[sum] = s
	return s
}

var seed = maphash.MakeSeed()

// hash mixes values into sum.
func hash[T comparable](sum uint64, values []T) uint64 {
	for _, v := range values {
		sum = sum*31 + maphash.Comparable(seed, v)
	}
	return sum
}
