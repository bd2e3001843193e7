package addrmap

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type span struct{ start, end uint64 }

// requireBalanced returns the tree's true height.
func requireBalanced[T any](t *testing.T, n *node[T]) int {
	t.Helper()
	if n == nil {
		return 0
	}
	l, r := requireBalanced(t, n.child[left]), requireBalanced(t, n.child[right])
	require.LessOrEqual(t, max(l-r, r-l), 1)
	return 1 + max(l, r)
}

func TestMapAgreesWithASortedSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var m Map[span]
	model := []span{}
	firstAbove := func(addr uint64) int {
		if i := slices.IndexFunc(model, func(s span) bool { return s.start > addr }); i >= 0 {
			return i
		}
		return len(model)
	}
	for range 5000 {
		addr := random.Uint64N(400)
		if random.IntN(3) == 0 {
			s := span{addr, addr + 1 + random.Uint64N(6)}
			fits := !slices.ContainsFunc(model, func(o span) bool { return o.start < s.end && s.start < o.end })
			require.Equal(t, fits, m.Insert(s.start, int64(s.end-s.start), s))
			if fits {
				model = slices.Insert(model, firstAbove(addr), s)
			}
		} else {
			m.Delete(addr)
			model = slices.DeleteFunc(model, func(s span) bool { return s.start == addr })
		}
		require.Len(t, model, m.Len())
		requireBalanced(t, m.root)

		addr = random.Uint64N(410)
		i := firstAbove(addr)
		require.Equal(t, model[max(i-1, 0):min(i+1, len(model))], slices.AppendSeq([]span{}, m.Neighbours(addr)))
		found, ok := m.Find(addr)
		require.Equal(t, i > 0 && addr < model[i-1].end, ok)
		if ok {
			require.Equal(t, model[i-1], found)
		}
	}
}

func TestMultiAgreesWithASortedSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var m Multi[*span]
	var model []*span
	for range 3000 {
		if len(model) <= random.IntN(100) {
			start := random.Uint64N(50) * 8
			s := &span{start, start + 1 + random.Uint64N(1<<random.IntN(9))}
			m.Insert(s.start, int64(s.end-s.start), s)
			model = append(model, s)
			slices.SortStableFunc(model, func(a, b *span) int { return cmp.Compare(a.start, b.start) })
		} else {
			i := random.IntN(len(model))
			m.Delete(model[i].start, model[i])
			model = slices.Delete(model, i, i+1)
		}
		requireBalanced(t, m.root)

		addr := random.Uint64N(500)
		want := slices.DeleteFunc(slices.Clone(model), func(s *span) bool { return addr < s.start || addr >= s.end })
		for s, offset := range m.Holding(addr) {
			require.Same(t, want[0], s)
			require.EqualValues(t, addr-s.start, offset)
			want = want[1:]
		}
		require.Empty(t, want)
	}
}

func TestEndsOfTheAddressSpace(t *testing.T) {
	var m Map[string]
	assert.False(t, m.Insert(0, 0, "empty"))
	assert.False(t, m.Insert(0, -1, "negative"))
	assert.False(t, m.Insert(math.MaxUint64, 2, "wraps"))
	assert.True(t, m.Insert(math.MaxUint64-1, 2, "top"))
	assert.True(t, m.Insert(0, 1, "bottom"))

	top, _ := m.Find(math.MaxUint64)
	assert.Equal(t, "top", top)
	for first := range m.Neighbours(5) {
		assert.Equal(t, "bottom", first)
		break
	}
}
