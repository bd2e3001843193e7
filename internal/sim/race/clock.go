package race

import "slices"

// progress is how far one workgroup is known to have got. It is immutable.
type progress struct {
	passed   uint64   // barriers
	times    []uint64 // of each wave's last known access
	released uint64   // the time of the last release fence
}

func (p *progress) covers(e *event) bool {
	return p != nil && (e.arrived < p.passed || e.wave < len(p.times) && e.time <= p.times[e.wave])
}

func (p *progress) includes(other *progress) bool {
	if p.passed < other.passed || p.released < other.released || len(p.times) < len(other.times) {
		return false
	}
	for wave, time := range other.times {
		if p.times[wave] < time {
			return false
		}
	}
	return true
}

func (p *progress) join(other *progress) *progress {
	switch {
	case p == nil || p == other || other != nil && other.includes(p):
		return other
	case other == nil || p.includes(other):
		return p
	case len(p.times) < len(other.times):
		p, other = other, p
	}
	joined := &progress{max(p.passed, other.passed), slices.Clone(p.times), max(p.released, other.released)}
	for wave, time := range other.times {
		joined.times[wave] = max(joined.times[wave], time)
	}
	return joined
}

// clock is a vector clock with an entry for each workgroup. nil knows nothing.
//
// It is an immutable tree, in which the digits of a workgroup's index are the path to its entry. Clocks
// share what they have in common, so a million workgroups can count on one word at a small cost for each.
type clock struct {
	progress *progress
	below    [clockBase]*clock
}

const clockBase = 8

// clockOf returns a clock with one entry.
func clockOf(group uint64, p *progress) *clock {
	if group == 0 {
		return &clock{progress: p}
	}
	c := new(clock)
	c.below[group%clockBase] = clockOf(group/clockBase, p)
	return c
}

func (c *clock) of(group uint64) *progress {
	for ; c != nil; c, group = c.below[group%clockBase], group/clockBase {
		if group == 0 {
			return c.progress
		}
	}
	return nil
}

// join returns what either clock knows. Where both are equal it keeps shared's nodes, so that later joins stop there.
func (c *clock) join(shared *clock) *clock { return c.joinCounting(shared, new(int)) }

// joinCounting also adds up the nodes that it visits.
func (c *clock) joinCounting(shared *clock, visits *int) *clock {
	if c == nil || c == shared {
		return shared
	} else if shared == nil {
		return c
	}
	*visits++
	joined := clock{progress: c.progress.join(shared.progress)}
	for i, own := range c.below {
		joined.below[i] = own.joinCounting(shared.below[i], visits)
	}
	switch joined {
	case *shared:
		return shared
	case *c:
		return c
	}
	return new(joined)
}
