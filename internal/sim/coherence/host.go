package coherence

import (
	"bytes"
	"slices"
)

// The host's loads and stores are plain instructions, which the model cannot see.
//
// Its stores are found afterwards. A cache keeps samples of the host memory that kernels have used
// since the last system-scope acquire, and a kernel that reads a sample that has changed is reported.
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

// sample is a short span and what the GPU takes it to hold.
type sample struct {
	Span
	cached [sampleSize]byte
}

func newSample(s Span) sample {
	out := sample{Span: s.head(sampleSize)}
	copy(out.cached[:], out.Data)
	return out
}

// sample remembers the first few exposed spans of l.
func (c *Cache) sample(l spans) {
	taken := 0
	for _, s := range l {
		if !s.Exposed {
			continue
		}
		c.dropSamples(spans{s.head(sampleSize)})
		if len(c.samples) == maxSamples {
			c.samples = slices.Delete(c.samples, 0, 1)
		}
		c.samples = append(c.samples, newSample(s))
		if taken++; taken == samplesPerList {
			return
		}
	}
}

func (c *Cache) dropSamples(l spans) {
	for i := len(c.samples) - 1; i >= 0 && len(l) > 0; i-- {
		if _, found := l.overlap(spans{c.samples[i].Span}, false); found {
			c.samples = slices.Delete(c.samples, i, i+1)
		}
	}
}

// changed returns the sampled bytes that now differ.
func (c *Cache) changed() spans {
	var out []Span
	for i := range c.samples {
		s := &c.samples[i]
		if bytes.Equal(s.Data, s.cached[:len(s.Data)]) {
			continue
		}
		for at := range s.Data {
			if s.Data[at] != s.cached[at] {
				out = append(out, Span{Addr: s.Addr + uint64(at), Data: s.Data[at : at+1]})
			}
		}
	}
	return normalize(out)
}

// withhold hides unreleased writes from the host, unless a kernel of this GPU might see that too.
func (c *Cache) withhold(writes spans) {
	for _, s := range writes {
		if c.running > 0 || len(c.withheld) == maxSamples {
			return
		}
		if s.Exposed {
			c.withheld = append(c.withheld, newSample(s))
			copy(s.Data, staleBytes)
		}
	}
}

// writeBack undoes withhold, except where the host has written since.
func (c *Cache) writeBack() {
	for i := len(c.withheld) - 1; i >= 0; i-- {
		if s := &c.withheld[i]; bytes.Equal(s.Data, staleBytes[:len(s.Data)]) {
			copy(s.Data, s.cached[:])
		}
	}
	c.withheld = c.withheld[:0]
}
