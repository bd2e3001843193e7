package isa

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gohal/gohal/internal/devtools/testenv/seeded"
	"github.com/gohal/gohal/internal/sim/access"
)

// footprintIn runs a dispatch and returns its accesses to the buffers.
func footprintIn(t *testing.T, g *gpu, l *Launch, buffers ...access.Window) []access.Access {
	t.Helper()
	l.Footprint = &access.Footprint{Accesses: []access.Access{{Addr: buffers[0].Addr, Size: 1, Kind: access.Atomic}}}
	require.NoError(t, g.Run(t.Context(), l))
	return slices.DeleteFunc(l.Footprint.Accesses, func(a access.Access) bool {
		return !slices.ContainsFunc(buffers, func(w access.Window) bool { return contains(&w, a.Addr) })
	})
}

func TestFootprintIsExact(t *testing.T) {
	const items = 5000
	onEveryBuild(t, func(t *testing.T, g *gpu) {
		from, to := upload(g, make([]uint32, 2*items)), upload(g, make([]uint32, 2*items))
		want := []access.Access{{Addr: from.Addr, Size: 4 * items, Kind: access.Read}}
		for i := range uint64(items) {
			want = append(want, access.Access{Addr: to.Addr + 8*i, Size: 4, Kind: access.Write})
		}
		assert.Equal(t, want, footprintIn(t, g, g.launch("copy", line(items, 128), from, to, uint32(2)), from, to))
	})
}

func TestFootprintHasArgumentsButNoScratch(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, g *gpu) {
		l := g.launch("recurse", line(1, 1), upload(g, []uint32{5}))
		kernarg, _ := g.Window(l.Kernarg)
		scratch, _ := g.Window(l.Scratch.Base)
		assert.Empty(t, footprintIn(t, g, l, scratch))
		assert.Equal(t, l.Kernarg, footprintIn(t, g, l, kernarg)[0].Addr)
	})
}

func TestReleaseWidensOnlyEarlierWrites(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		data, flag := upload(g, make([]uint32, 2)), upload(g, []uint32{0})
		assert.Equal(t, []access.Access{
			{Addr: data.Addr + 4, Size: 4, Kind: access.Write, Scope: access.ScopeCached},
			{Addr: data.Addr, Size: 4, Kind: access.Write, Scope: access.ScopeSystem},
		}, footprintIn(t, g, g.launch("publish", line(1, 1), data, flag), data))
	})
}

func TestCheckBlamesTheLaneOneBytePast(t *testing.T) {
	errPast := errors.New("past the binding")
	onEveryBuild(t, func(t *testing.T, g *gpu) {
		from, to := upload(g, generate(64, func(int) uint32 { return 1 })), upload(g, make([]uint32, 64))
		l := g.launch("copy", line(64, 64), from, to, uint32(1))
		l.Check = func(a access.Access) error {
			return choose(contains(&to, a.Addr) && a.Addr+a.Size > to.Addr+4*20+3, errPast, nil)
		}
		fault := faultOf(t, g, l)
		assert.ErrorIs(t, fault, errPast)
		assert.Equal(t, access.Access{Addr: to.Addr + 4*20, Size: 4, Kind: access.Write}, fault.Access)
		assert.Equal(t, [3]uint32{20, 0, 0}, fault.WorkItem)
		assert.Zero(t, to.Data[4*20])
	})
}

func TestByteSetsCoverExactlyWhatWasAdded(t *testing.T) {
	const base = bitPageBytes - 100 // so that ranges cross words and pages
	rapid.Check(t, func(t *rapid.T) {
		var sets [2]byteSet
		var want, got [400]bool
		for range rapid.IntRange(0, 12).Draw(t, "count") {
			s := &sets[rapid.IntRange(0, 1).Draw(t, "set")]
			offset, size := rapid.Uint64Range(1, 250).Draw(t, "offset"), rapid.Uint64Range(1, 140).Draw(t, "size")
			stride, count := uint32(0), uint32(1)
			if rapid.Bool().Draw(t, "strided") {
				size, stride, count = size%16+1, rapid.SampledFrom([]uint32{0, 36, 64}).Draw(t, "stride"), rapid.Uint32Range(2, 3).Draw(t, "lanes")
				s.addStrided(base+offset, size, stride, count)
			} else {
				s.add(base+offset, size)
			}
			for i := range uint64(count) * size {
				want[offset+i/size*uint64(stride)+i%size] = true
			}
			if rapid.Bool().Draw(t, "too many pages") {
				s.ranges = s.drainPages(nil, access.Access{})
			}
		}
		sets[0].take(&sets[1])
		end := uint64(0)
		for _, a := range sets[0].drain(nil, access.Access{}) {
			require.Greater(t, a.Addr, end, "ranges touch, or are out of order")
			end = a.Addr + a.Size
			for i := range a.Size {
				got[a.Addr-base+i] = true
			}
		}
		require.Equal(t, want, got)
		require.True(t, sets[0].isEmpty() && sets[1].isEmpty())
	})
}

func TestAByteSetKeepsFewPages(t *testing.T) {
	const size = 3*maxBitPages*bitPageBytes + 5
	var s byteSet
	s.add(7, size)
	assert.LessOrEqual(t, len(s.pages), maxBitPages)
	assert.Equal(t, []access.Access{{Addr: 7, Size: size}}, s.drain(nil, access.Access{}))
}
