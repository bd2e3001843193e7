package hsa_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/amd/hsa"
)

func TestSpreadMask(t *testing.T) {
	for name, c := range map[string]struct {
		xcds       int
		mask, want []uint32
	}{
		"one XCD":                  {1, []uint32{0b100}, []uint32{0b100}},
		"a unit on each":           {8, []uint32{0x0000f00f}, []uint32{0x0000f00f}},
		"two units":                {8, []uint32{0b11}, []uint32{0xff}},
		"a later run":              {8, []uint32{0, 0x0300}, []uint32{0, 0xff00}},
		"only the XCDs that lack":  {8, []uint32{0x1001}, []uint32{0x10ef}},
		"a run that crosses words": {6, []uint32{1 << 31}, []uint32{3 << 30, 0xf}},
		"no unit":                  {8, []uint32{0}, []uint32{0}},
	} {
		assert.Equal(t, c.want, hsa.SpreadMask(c.mask, c.xcds), name)
	}
}
