package encode

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gohal/gohal/hal"
	_ "github.com/gohal/gohal/internal/devtools/testenv/seeded"
	"github.com/gohal/gohal/internal/front/core"
)

// The model compares every pair of commands byte by byte.
func TestCheckConcurrentFindsExactlyTheConflicts(t *testing.T) {
	const size = 24
	type place struct {
		space *core.Memory
		at    int64
	}
	// The two fixed ones overlap, as an import and its original do.
	memories := []*core.Memory{
		{Base: hal.Range{Address: 1000}}, {Base: hal.Range{Address: 1000 + size/2}},
		{Placement: core.Slot}, {Placement: core.Transient},
	}
	rapid.Check(t, func(t *rapid.T) {
		var accesses []Access
		conflict, users := false, make(map[place][]Mode)
		for command := range int32(rapid.IntRange(0, 6).Draw(t, "commands")) {
			m, mode := rapid.SampledFrom(memories).Draw(t, "memory"), Mode(rapid.IntRange(0, int(Write|Exact)).Draw(t, "mode"))
			offset := rapid.Int64Range(0, size).Draw(t, "offset")
			span := core.Span{Memory: m, Offset: offset, Length: rapid.Int64Range(0, size-offset).Draw(t, "length")}
			accesses = append(accesses, Access{Span: span, Mode: mode, Command: command})
			for at := offset; at < offset+span.Length; at++ {
				p := place{m, at}
				if m.Placement == core.Fixed {
					p = place{nil, int64(m.Base.Address) + at}
				}
				for _, other := range users[p] {
					conflict = conflict || (mode|other)&Write != 0 && (mode|other)&Exact != 0
				}
				users[p] = append(users[p], mode)
			}
		}
		require.Equal(t, conflict, errors.Is(checkConcurrent(accesses), hal.ErrHazard))
	})
}

// The model compares every pair byte by byte. There are enough accesses for both ways to search.
func TestCheckNoAliasFindsExactlyTheOverlaps(t *testing.T) {
	m := new(core.Memory)
	rapid.Check(t, func(t *rapid.T) {
		var accesses []Access
		conflict, users := false, make(map[int64][]Mode)
		for range rapid.SampledFrom([]int{2, 5, 17, 30}).Draw(t, "accesses") {
			// Most are harmless, or else every long list would have a conflict.
			mode := rapid.SampledFrom([]Mode{0, Exact, 0, 0, Write, NoAlias, Write | NoAlias}).Draw(t, "mode")
			span := core.Span{Memory: m, Offset: int64(rapid.Uint32().Draw(t, "offset")) * 7919 % 500, Length: rapid.Int64Range(0, 12).Draw(t, "length")}
			accesses = append(accesses, Access{Span: span, Mode: mode})
			for at := span.Offset; at < span.Offset+span.Length; at++ {
				for _, other := range users[at] {
					conflict = conflict || (mode|other)&Write != 0 && (mode|other)&NoAlias != 0
				}
				users[at] = append(users[at], mode)
			}
		}
		before := slices.Clone(accesses)
		require.Equal(t, conflict, errors.Is(new(Builder).checkNoAlias(accesses), hal.ErrHazard))
		require.Equal(t, before, accesses, "a command's ranges find their accesses by index")
	})
}

func TestInterleavedRowsNeverShareAByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pitch := rapid.Int64Range(1, 12).Draw(t, "pitch")
		r := hal.Rect{Width: rapid.Int64Range(1, pitch).Draw(t, "width"), Rows: 40, TargetPitch: pitch, SourcePitch: pitch}
		m := new(core.Memory)
		to := core.Span{Memory: m, Offset: rapid.Int64Range(0, 30).Draw(t, "to")}
		from := core.Span{Memory: m, Offset: rapid.Int64Range(0, 30).Draw(t, "from")}
		written, shared := make(map[int64]bool), false
		for i := range r.Rows * r.Width {
			written[to.Offset+i/r.Width*pitch+i%r.Width] = true
		}
		for i := range r.Rows * r.Width {
			shared = shared || written[from.Offset+i/r.Width*pitch+i%r.Width]
		}
		require.Equal(t, !shared, interleaved(to, from, r))
	})
}
