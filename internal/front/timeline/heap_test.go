package timeline

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestTheHeapAgreesWithASortedList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var h nodeHeap
		var model []*node
		for _, value := range rapid.SliceOfN(rapid.Uint64Range(0, 300), 30, 200).Draw(t, "values") {
			n := &node{Point: Point{Value: value}}
			h.push(n)
			model = append(model, n)
			if rapid.IntRange(0, 2).Draw(t, "withdraw") == 0 {
				i := rapid.IntRange(0, len(model)-1).Draw(t, "which")
				require.Same(t, model[i], h.remove(model[i].index))
				require.Equal(t, -1, model[i].index)
				model = slices.Delete(model, i, i+1)
			}
		}
		slices.SortFunc(model, func(a, b *node) int { return cmp.Compare(a.Value, b.Value) })
		for _, want := range model {
			require.Equal(t, want.Value, h.remove(0).Value)
		}
		require.Empty(t, h)
	})
}
