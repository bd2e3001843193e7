package coherence

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gohal/gohal/internal/devtools/testenv/seeded"
)

const memorySize = 48

var memory [memorySize]byte

// set is the plain model of spans. Each byte's GPU address is its index.
type set [memorySize]bool

func setOf(t *rapid.T, list spans) (s set) {
	next := uint64(0)
	for _, span := range list {
		require.GreaterOrEqual(t, span.Addr, next, "spans are sorted and apart")
		require.Same(t, &memory[span.Addr], &span.Data[0])
		for next = span.Addr; next < span.Addr+uint64(len(span.Data)); next++ {
			s[next] = true
		}
	}
	return s
}

func drawSpans(t *rapid.T) (spans, set) {
	var list []Span
	var s set
	for range rapid.IntRange(0, 5).Draw(t, "count") {
		start := rapid.IntRange(0, memorySize-1).Draw(t, "start")
		end := rapid.IntRange(start+1, min(start+16, memorySize)).Draw(t, "end")
		list = append(list, Span{Addr: uint64(start), Data: memory[start:end]})
		for i := start; i < end; i++ {
			s[i] = true
		}
	}
	return normalize(list), s
}

func TestSpansAreSetsOfBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, inA := drawSpans(t)
		b, inB := drawSpans(t)
		require.Equal(t, inA, setOf(t, a))

		var onlyA set
		firstShared := -1
		for i := memorySize - 1; i >= 0; i-- {
			if onlyA[i] = inA[i] && !inB[i]; inA[i] && inB[i] {
				firstShared = i
			}
		}
		require.Equal(t, onlyA, setOf(t, a.without(b)))
		shared, found := a.overlap(b, false)
		require.Equal(t, firstShared >= 0, found)
		if found {
			require.EqualValues(t, firstShared, shared.Addr)
		}

		start := rapid.Uint64Range(0, memorySize-1).Draw(t, "gap start")
		end := rapid.Uint64Range(start+1, memorySize).Draw(t, "gap end")
		base := Span{Data: memory[:]}.start()
		clear(inA[start:end])
		require.Equal(t, inA, setOf(t, a.outside(base+start, base+end)))
	})
}
