package coherence

import (
	"bytes"
	"slices"
)

// The host's loads and stores are plain instructions, which the model cannot see.
//
// Its stores are found afterwards. A cache keeps samples of the lines that kernels have used since
// the last system-scope acquire, and a kernel that reads sampled bytes that have changed is reported.
// See also arguments.go and flush.go.
//
// Its loads get stale data. When a completion signal covers writes that have had no system-scope
// release, the start of each is taken out of memory, as if it were still in the cache. It is put
// back at such a release, or before the GPU's next kernel.

const (
	sampleSize     = 256
	maxSamples     = 32 // per cache, and as many withheld
	samplesPerList = 8
)

// StaleByte is what the host reads in place of data that a GPU has not released to it.
const StaleByte = 0xca

var staleBytes = bytes.Repeat([]byte{StaleByte}, sampleSize)

// withheld is a short span, and the bytes that were taken out of it.
type withheld struct {
	Span
	cached [sampleSize]byte
}

// sample remembers the lines at the start of the first few exposed spans of l.
func (c *Cache) sample(l spans) {
	taken := 0
	for _, s := range l {
		if !s.Exposed {
			continue
		}
		// A line that is cached stays as it is, so an older sample of it stays too.
		lines := s.head(sampleSize).extent().widened(lineSize)
		if !slices.ContainsFunc(c.samples, func(old sample) bool { return lines.within(old.extent) == lines }) {
			var next sample
			if len(c.samples) == maxSamples {
				next = c.samples[0]
				c.samples = slices.Delete(c.samples, 0, 1)
			}
			next.take(lines)
			c.samples = append(c.samples, next)
		}
		if taken++; taken == samplesPerList {
			return
		}
	}
}

// written forgets what the cache held in the lines to which its own GPU has written l.
func (c *Cache) written(l spans) {
	c.samples = slices.DeleteFunc(c.samples, func(s sample) bool { return len(l.touching(s.extent)) > 0 })
	for _, s := range l {
		if s.Exposed {
			c.arguments.drop(s.extent())
		}
	}
}

// invalidate forgets all that the cache held.
func (c *Cache) invalidate() {
	c.samples = c.samples[:0]
	c.arguments.clear()
}

// changed returns the sampled bytes that now differ.
func (c *Cache) changed() (changes []extent) {
	for i := range c.samples {
		changes = c.samples[i].appendChanges(changes)
	}
	return changes
}

// withhold hides unreleased writes from the host, unless a kernel of this GPU might see that too.
func (c *Cache) withhold(writes spans) {
	for _, s := range writes {
		if c.running > 0 || len(c.withheld) == maxSamples {
			return
		}
		if s.Exposed {
			w := withheld{Span: s.head(sampleSize)}
			copy(w.cached[:], w.Data)
			copy(w.Data, staleBytes)
			c.withheld = append(c.withheld, w)
		}
	}
}

// writeBack undoes c's withhold, except where the host has written since.
func (m *Model) writeBack(c *Cache) {
	for i := len(c.withheld) - 1; i >= 0; i-- {
		if s := &c.withheld[i]; bytes.Equal(s.Data, staleBytes[:len(s.Data)]) {
			copy(s.Data, s.cached[:])
			m.arrived(spans{s.Span}) // A flush may have sampled the stale bytes.
		}
	}
	c.withheld = c.withheld[:0]
}
