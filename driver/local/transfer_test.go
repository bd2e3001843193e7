package local

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

func TestTransfersTouchExactlyTheirRange(t *testing.T) {
	const size = 4 * pieceBytes
	r := newWideRig(t)
	target, source := r.allocate(size), r.allocate(size)
	random := rand.NewChaCha8([32]byte{})
	_, _ = random.Read(source.Bytes())
	check := func(c hal.Command, model func(want []byte)) {
		_, _ = random.Read(target.Bytes())
		want := slices.Clone(target.Bytes())
		model(want)
		require.NoError(t, r.run(c))
		require.Equal(t, size, commonPrefix(want, target.Bytes()), "%v of %d bytes", c.Op, c.Target.Length)
	}

	for _, n := range []int64{2, 6, 20_002, 3*pieceBytes + 2} {
		check(hal.Command{Op: hal.OpFill, Target: part(target, 2, n), Pattern: 0x0201_0201, PatternSize: 2},
			func(want []byte) { copy(want[2:], bytes.Repeat([]byte{1, 2}, int(n/2))) })
		check(hal.Command{Op: hal.OpFill, Target: part(target, 4, n+2), Pattern: 0x0403_0201, PatternSize: 4},
			func(want []byte) { copy(want[4:], bytes.Repeat([]byte{1, 2, 3, 4}, int(n+2)/4)) })
		check(hal.Command{Op: hal.OpFill, Target: part(target, 1, n-1), PatternSize: 1},
			func(want []byte) { clear(want[1:n]) })
		check(hal.Command{Op: hal.OpCopy, Target: part(target, 3, n), Source: part(source, 5, n)},
			func(want []byte) { copy(want[3:], source.Bytes()[5:5+n]) })
	}
	check(hal.Command{Op: hal.OpUpdate, Target: part(target, 7, 3), Data: []byte("abc")},
		func(want []byte) { copy(want[7:], "abc") })

	rect := hal.Rect{Width: 1000, Rows: 1500, TargetPitch: 1003, SourcePitch: 1024}
	check(hal.Command{Op: hal.OpCopyRect, Target: part(target, 1, 1499*1003+1000), Source: part(source, 0, 1499*1024+1000), Rect: rect},
		func(want []byte) {
			for i := range 1500 * 1000 {
				want[1+i/1000*1003+i%1000] = source.Bytes()[i/1000*1024+i%1000]
			}
		})
}

func commonPrefix(a, b []byte) int {
	if bytes.Equal(a, b) {
		return len(a)
	}
	n := 0
	for a[n] == b[n] {
		n++
	}
	return n
}

func TestTransferOutsideLiveMemoryFails(t *testing.T) {
	r := newRig(t)
	b := r.allocate(8)
	require.ErrorIs(t, r.run(hal.Command{Op: hal.OpFill, Target: part(b, 4, 5)}), hal.ErrOutOfRange)
	require.ErrorIs(t, r.run(hal.Command{Op: 99, Target: whole(b)}), hal.ErrUnsupported)
	require.NoError(t, b.Close())
	require.ErrorIs(t, r.run(hal.Command{Op: hal.OpFill, Target: whole(b)}), hal.ErrNotFound)
}
