package isa

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

func faultOf(t *testing.T, g *gpu, l *Launch) *Fault {
	t.Helper()
	var fault *Fault
	require.ErrorAs(t, g.Run(t.Context(), l), &fault)
	return fault
}

func TestBadAddressNamesInstructionAndWorkItem(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		from, to := upload(g, make([]uint32, 128)), upload(g, make([]uint32, 100))
		fault := faultOf(t, g, g.launch("copy", line(128, 64), from, to, uint32(1)))
		assert.Equal(t, FaultUnmapped, fault.Kind)
		assert.Equal(t, access.Access{Addr: to.Addr + 400, Size: 4, Kind: access.Write}, fault.Access)
		assert.Equal(t, [3]uint32{1, 0, 0}, fault.Workgroup)
		assert.Equal(t, [3]uint32{36, 0, 0}, fault.WorkItem)
		offset := g.object.Kernel("copy").EntryOffset + uint64(fault.Offset)
		assert.Equal(t, g.image+offset, fault.PC)
		assert.Equal(t, g.windows[0].Data[offset:][:4*len(fault.Encoding)], encode(fault.Encoding))
		assert.Regexp(t, `^unmapped address: write of 4 bytes at 0x\w+ \(global_store_\w+ \[\w{8}( \w{8}){1,2}\] at kernel offset 0x`, fault.Error())
	})
}

func TestPermissions(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		readOnly := g.allocate(4, access.PermRead)
		for kind, l := range map[access.Kind]*Launch{
			access.Read:   g.launch("copy", line(1, 1), g.allocate(4, 0), readOnly, uint32(1)),
			access.Write:  g.launch("copy", line(1, 1), readOnly, readOnly, uint32(1)),
			access.Atomic: g.launch("count", line(1, 1), readOnly),
		} {
			fault := faultOf(t, g, l)
			assert.Equal(t, FaultPermission, fault.Kind)
			assert.Equal(t, kind, fault.Access.Kind)
		}
		g.windows[0].Perm &^= access.PermExecute
		fault := faultOf(t, g, g.launch("trap", line(1, 1), uint32(1)))
		assert.Equal(t, FaultPermission, fault.Kind)
		assert.Equal(t, access.Fetch, fault.Access.Kind)
	})
}

func TestValueMayStraddleWindows(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		whole := upload(g, []byte("..abcdefgh........"))
		g.windows = g.windows[:len(g.windows)-1]
		for i := 0; i < len(whole.Data); i += 4 {
			g.windows = append(g.windows, access.Window{Addr: whole.Addr + uint64(i), Data: whole.Data[i:min(i+4, len(whole.Data))], Perm: whole.Perm})
		}
		g.run(t, "copy", line(2, 2), whole.Addr+2, whole.Addr+10, uint32(1))
		assert.Equal(t, "..abcdefghabcdefgh", string(whole.Data))
	})
}

func TestMisalignedAtomic(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		assert.Equal(t, FaultMisaligned, faultOf(t, g, g.launch("count", line(1, 1), upload(g, make([]byte, 8)).Addr+2)).Kind)
	})
}

func TestTrap(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, g *gpu) {
		g.run(t, "trap", line(200, 100), uint32(200))
		fault := faultOf(t, g, g.launch("trap", line(200, 100), uint32(170)))
		assert.Equal(t, FaultTrap, fault.Kind)
		assert.EqualValues(t, 2, fault.TrapID)
		assert.Equal(t, [3]uint32{70, 0, 0}, fault.WorkItem)
	})
}

func TestStackOverflow(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		assert.ErrorContains(t, faultOf(t, g, g.launch("recurse", line(1, 1), upload(g, []uint32{1000}))), "bytes of scratch")
	})
}

func TestIllegalInstructions(t *testing.T) {
	const nop = 0xbf800000
	for name, c := range map[string]struct {
		code     []uint32
		mnemonic string
		cause    error
	}{
		"image load":       {[]uint32{0xf0000100, 0}, "", decode.ErrGraphics},
		"reserved format":  {[]uint32{0xfc000000, 0}, "", decode.ErrUnknown},
		"kill":             {[]uint32{0xbf8b0001}, "s_setkill", errUnsupported},
		"reserved operand": {[]uint32{0x7e0002e0}, "v_mov_b32", errOperand},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGPU("gfx942")
			fault := faultOf(t, g, g.bare(maxLanes, encode(append([]uint32{nop}, c.code...))))
			assert.Equal(t, FaultIllegal, fault.Kind)
			assert.ErrorIs(t, fault, c.cause)
			assert.Equal(t, c.mnemonic, fault.Mnemonic)
			assert.Equal(t, c.code, fault.Encoding)
			assert.EqualValues(t, 4, fault.Offset)
		})
	}
}

// Each of these is valid only as part of a trap handler, on another chip, or with another descriptor.
func TestRefusedControls(t *testing.T) {
	for _, c := range []struct {
		target, message string
		word            uint32
	}{
		{"gfx1030", "message 3", 0xbf900003},                    // s_sendmsg sendmsg(MSG_GS_DONE, GS_OP_NOP)
		{"gfx1100", "message 135", 0xbe804c87},                  // s_sendmsg_rtn_b32 s0, 135
		{"gfx1100", "writing hardware register 20", 0xb900f814}, // s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s0
		{"gfx1201", "hardware register 15", 0xb880f80f},         // s_getreg_b32 s0, hwreg(HW_REG_PERF_SNAPSHOT_DATA1)
		{"gfx1201", "barrier -2", 0xbf94fffe},                   // s_barrier_wait -2
		{"gfx1201", "dynamic VGPRs", 0xbe8053a0},                // s_alloc_vgpr 32
	} {
		g := newGPU(c.target)
		assert.ErrorContains(t, faultOf(t, g, g.bare(32, encode(c.word))), c.message)
	}
}

func TestLDSLimitIsTheChips(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		l := g.launch("trap", line(1, 1), uint32(1))
		l.GroupSegmentSize = choose[uint32](g.chip.Name == "gfx950", 160<<10, 64<<10)
		require.NoError(t, g.Run(t.Context(), l))
		l.GroupSegmentSize++
		assert.Equal(t, FaultLaunch, faultOf(t, g, l).Kind)
	})
}

func TestInvalidLaunches(t *testing.T) {
	g := build(t, "optimised")[0]
	for message, c := range map[string]struct {
		kernel string
		spoil  func(*Launch)
	}{
		"1 to 1024 fit":        {"trap", func(l *Launch) { l.Workgroup = [3]uint16{32, 32, 2} }},
		"[0 1 1] work-items":   {"trap", func(l *Launch) { l.Workgroup[0] = 0 }},
		"65536 fit":            {"trap", func(l *Launch) { l.GroupSegmentSize = 65537 }},
		"kernel that needs 4":  {"fresh", func(l *Launch) { l.GroupSegmentSize = 0 }},
		"scratch per":          {"recurse", func(l *Launch) { l.Scratch.WaveSize = 1024 }},
		"for 0 wavefronts":     {"recurse", func(l *Launch) { l.Scratch.Waves = 0 }},
		"over 2^64 workgroups": {"trap", func(l *Launch) { l.Grid = [3]uint32{1 << 31, 1 << 31, 1 << 31} }},
		"kernel descriptor":    {"trap", func(l *Launch) { l.Descriptor = 0 }},
	} {
		l := g.launch(c.kernel, line(1, 1), uint32(0))
		c.spoil(l)
		assert.ErrorContains(t, faultOf(t, g, l), message)
	}
	assert.ErrorContains(t, newGPU("gfx803").Run(t.Context(), &Launch{}), "gfx803")
}
