package floats

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestShortcutsAgreeWithTheFormats(t *testing.T) {
	for h := range uint32(1 << 16) {
		x := Half.Decode(h)
		if got := DecodeHalf(h | 0xffff0000); math.Float64bits(got) != math.Float64bits(x) {
			require.Failf(t, "DecodeHalf", "%#x gives %v, not %v", h, got, x)
		}
		tie := math.Float64frombits(math.Float64bits(x) | 1<<(halfCut-1))
		if math.Abs(x) < 0x1p-14 {
			tie = x + math.Copysign(0x1p-25, x)
		}
		for _, y := range []float64{x, tie, math.Nextafter(tie, 0), math.Nextafter(tie, 2*tie)} {
			if got, want := EncodeHalf(y), Half.Encode(y, NearestEven); got != want {
				require.Equal(t, want, got, "EncodeHalf(%x)", y)
			}
		}
		for _, low := range []uint32{0, 0x7fff, 0x8000, 0x8001} {
			y := math.Float32frombits(h<<16 | low)
			if got, want := EncodeBFloat(y), BFloat.Encode(float64(y), NearestEven); got != want {
				require.Equal(t, want, got, "EncodeBFloat(%x)", y)
			}
		}
	}
}

func BenchmarkHalfRoundTrip(b *testing.B) {
	var words [64]uint32
	for i := range words {
		words[i] = uint32(i * 997)
	}
	b.Run("format", func(b *testing.B) {
		for b.Loop() {
			for i, h := range words {
				words[i] = Half.Encode(Half.Decode(h)*1.0001, NearestEven)
			}
		}
	})
	b.Run("shortcut", func(b *testing.B) {
		for b.Loop() {
			for i, h := range words {
				words[i] = EncodeHalf(DecodeHalf(h) * 1.0001)
			}
		}
	})
}
