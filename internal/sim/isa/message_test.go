package isa

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnInterruptCarriesItsEventInM0(t *testing.T) {
	// s_mov_b32 m0, 0xff001234; s_sendmsg sendmsg(MSG_INTERRUPT); s_sethalt 0; s_endpgm
	gfx10 := []uint32{0xbefc03ff, 0xff001234, 0xbf900001, 0xbf8d0000, 0xbf810000}
	gfx9 := append([]uint32{0xbefc00ff}, gfx10[1:]...)
	gfx11 := []uint32{0xbefd00ff, 0xff001234, 0xbfb60001, 0xbf820000, 0xbfb00000}
	for target, code := range map[string][]uint32{
		"gfx90a": gfx9, "gfx942": gfx9, "gfx950": gfx9, "gfx1030": gfx10, "gfx1100": gfx11, "gfx1151": gfx11, "gfx1201": gfx11,
	} {
		g := newGPU(target)
		var events []uint32
		l := g.bare(maxLanes, encode(code))
		l.Interrupt = func(event uint32) { events = append(events, event) }
		assert.NoError(t, g.Run(t.Context(), l), target)
		assert.Equal(t, []uint32{0x1234}, events, target)
	}
}

// It is what LLVM puts after s_trap 2 for gfx1100, less its waits and the saving of M0.
func TestTheAbortPathEndsInATrap(t *testing.T) {
	for _, target := range []string{"gfx1100", "gfx1151", "gfx1201"} {
		g := newGPU(target)
		l := g.bare(32, encode([]uint32{
			0xbe804c80, // s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)
			0xbe80128a, // s_bitset1_b32 s0, 10
			0xbefd0000, // s_mov_b32 m0, s0
			0xbfb60001, // s_sendmsg sendmsg(MSG_INTERRUPT)
			0xbf820005, // s_sethalt 5
		}))
		var event uint32
		l.Doorbell, l.Interrupt = 9, func(e uint32) { event = e }
		fault := faultOf(t, g, l)
		assert.Equal(t, FaultTrap, fault.Kind, target)
		assert.Equal(t, "s_sethalt", fault.Mnemonic, target)
		assert.EqualValues(t, 1<<10|9, event, target)
	}
}
