package floats

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLimitsOfFormats(t *testing.T) {
	for _, c := range []struct {
		format                 Format
		one                    uint32
		largest, smallest      float64
		overflow, negativeZero uint32
	}{
		{Half, 0x3c00, 65504, 0x1p-24, 0x7c00, 0x8000},
		{BFloat, 0x3f80, 0x1.fep127, 0x1p-133, 0x7f80, 0x8000},
		{E4M3FNUZ, 0x40, 240, 0x1p-10, 0x80, 0},
		{E5M2FNUZ, 0x40, 57344, 0x1p-17, 0x80, 0},
	} {
		assert.Equal(t, 1.0, c.format.Decode(c.one))
		assert.Equal(t, c.largest, c.format.Largest())
		assert.Equal(t, c.smallest, c.format.Decode(1))
		assert.Equal(t, c.overflow, c.format.Encode(2*c.largest, NearestEven))
		assert.Equal(t, c.negativeZero, c.format.Encode(-c.smallest/2, NearestEven))
		assert.True(t, math.IsNaN(c.format.Decode(c.format.Encode(math.NaN(), NearestEven))))
	}
}

func TestEveryGapRoundsInEveryDirection(t *testing.T) {
	for _, f := range []Format{Half, BFloat, E4M3FNUZ, E5M2FNUZ} {
		for below := range uint32(f.largestBits()) {
			low, high := f.Decode(below), f.Decode(below+1)
			tie := (low + high) / 2
			got := [...]uint32{
				f.Encode(low, Up), f.Encode(tie, NearestEven), f.Encode(tie, TowardZero),
				f.Encode(math.Nextafter(tie, 0), NearestEven), f.Encode(math.Nextafter(tie, high), NearestEven),
				f.Encode(math.Nextafter(low, high), Up), f.Encode(-tie, Down) &^ uint32(f.Sign()),
			}
			if want := [...]uint32{below, (below + 1) &^ 1, below, below, below + 1, below + 1, below + 1}; got != want {
				require.Equal(t, want, got, "%v", f)
			}
		}
	}
}
