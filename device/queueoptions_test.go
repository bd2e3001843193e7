package device

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

func TestComputeUnitLists(t *testing.T) {
	const units = 40
	for list, want := range map[string][]uint32{
		"0":              {1, 0},
		"0-39":           {0xffffffff, 0xff},
		"1 - 2 , 32,":    {0b110, 1},
		"30-33,31,31-32": {0xc0000000, 0b11},
	} {
		mask, err := parseComputeUnits(list, units)
		require.NoError(t, err, list)
		assert.Equal(t, want, mask, list)
	}
	for list, want := range map[string]error{
		"": hal.ErrInvalidArgument, ",": hal.ErrInvalidArgument, "a": hal.ErrInvalidArgument, "3-1": hal.ErrInvalidArgument,
		"-1": hal.ErrInvalidArgument, "1-2-3": hal.ErrInvalidArgument, "0-99999999999999999999": hal.ErrInvalidArgument,
		"40": hal.ErrOutOfRange, "0-18446744073709551615": hal.ErrOutOfRange, strings.Repeat("0-39,", 1000): hal.ErrOutOfRange,
	} {
		_, err := parseComputeUnits(list, units)
		assert.ErrorIs(t, err, want, list)
	}
}

func FuzzComputeUnitLists(f *testing.F) {
	f.Add("0-31, 64", 104)
	f.Fuzz(func(t *testing.T, list string, count int) {
		count &= 1023
		if mask, err := parseComputeUnits(list, count); err == nil {
			require.Len(t, mask, (count+31)/32)
			require.Zero(t, uint64(mask[len(mask)-1])>>((count-1)%32+1), "bits past the last unit")
		}
	})
}
