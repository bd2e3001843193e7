package isa

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/access"
)

// impatient is the watchdog of a machine on which nothing else ever runs. A report that
// comes too early is thus not hidden by any delay.
type impatient struct{ addresses []uint64 }

func (w *impatient) Stalled(addresses []uint64) bool {
	w.addresses = addresses
	return true
}

func (*impatient) Resumed() {}

func gpuOf(tb testing.TB, target string) *gpu {
	tb.Helper()
	gpus := build(tb, "optimised")
	return gpus[slices.IndexFunc(gpus, func(g *gpu) bool { return g.chip.Name == target })]
}

// The limits are those of AMD's data sheets: 32 waves and 64 KiB of LDS for a compute unit, and 160 KiB on gfx950.
func TestResidencyIsThatOfTheChip(t *testing.T) {
	for _, test := range []struct {
		target            string
		units, items, lds uint32
		fit               uint32
	}{
		{"gfx90a", 0, 1, 64 << 10, 104},
		{"gfx90a", 3, 1, 0, 3 * 32},
		{"gfx942", 8, 1024, 0, 8 * 2},
		{"gfx950", 8, 1, 40 << 10, 8 * 4},
		{"gfx1100", 4, 1, 0, 4 * 32},
		{"gfx1201", 4, 64, 40 << 10, 2 * 3}, // A pair of units shares its LDS.
	} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			g := gpuOf(t, test.target)
			meet := func(groups uint32) (*Launch, access.Window) {
				// Every work-item arrives, and all wait for one for each workgroup.
				arrived := upload(g, []uint32{groups - groups*test.items})
				l := g.launch("await_groups", line(groups*test.items, uint16(test.items)), arrived)
				l.ComputeUnits, l.GroupSegmentSize, l.Watchdog, l.Seed = test.units, test.lds, new(impatient), 7
				return l, arrived
			}
			l, _ := meet(test.fit)
			require.NoError(t, g.Run(t.Context(), l))

			l, arrived := meet(test.fit + 1)
			fault := faultOf(t, g, l)
			assert.Equal(t, FaultDeadlock, fault.Kind)
			assert.ErrorContains(t, fault, fmt.Sprintf("%d of %d workgroups are resident", test.fit, test.fit+1))
			assert.Contains(t, fault.Mnemonic, "load")
			assert.Equal(t, arrived.Addr, fault.Access.Addr)
			assert.Contains(t, l.Watchdog.(*impatient).addresses, arrived.Addr)
		})
	}
}

func TestScratchSlotsBoundResidency(t *testing.T) {
	g := build(t, "unoptimised")[0]
	meet := func(groups uint32) *Launch {
		l := g.launch("await_groups", line(groups, 1), upload(g, []uint32{0}))
		l.Scratch, l.Watchdog = g.scratch(l.Scratch.WaveSize, 5), new(impatient)
		return l
	}
	require.NoError(t, g.Run(t.Context(), meet(5)))
	assert.ErrorContains(t, faultOf(t, g, meet(6)), "5 of 6 workgroups are resident")
}

func TestAWholeMI300XMeets(t *testing.T) {
	const groups = 304 * 32
	g := gpuOf(t, "gfx942")
	arrived := upload(g, []uint32{0})
	g.run(t, "await_groups", line(groups, 1), arrived)
	assert.Equal(t, []uint32{groups}, download[uint32](t, arrived))
}

// The vector registers with each workgroup's id and pointer outlast many others' turns.
func TestParkedWorkgroupsKeepTheirState(t *testing.T) {
	const groups = 40
	onEveryBuild(t, func(t *testing.T, g *gpu) {
		out := upload(g, make([]uint32, groups))
		l := g.launch("await_turn", line(groups, 1), upload(g, []uint32{0}), out)
		if l.Watchdog = new(impatient); l.Scratch.Waves != 0 {
			l.Scratch = g.scratch(l.Scratch.WaveSize, groups)
		}
		require.NoError(t, g.Run(t.Context(), l))
		assert.Equal(t, generate(groups, func(i int) uint32 { return uint32(groups - 1 - i) }), download[uint32](t, out))
	})
}

func TestSeedShufflesWithinWhatIsResident(t *testing.T) {
	for _, size := range [][2]uint64{{1, 1}, {1000, 1}, {10, 104}, {1000, 104}, {1000, 9728}, {513, 3}} {
		groups, resident := size[0], size[1]
		orders := map[string]bool{}
		for seed := range uint64(4) {
			d := &dispatch{launch: Launch{Seed: seed}, groupCount: groups, maxResident: resident}
			order := generate(int(groups), func(place int) uint64 { return d.groupAt(uint64(place)) })
			orders[fmt.Sprint(order)] = true
			for place, index := range order {
				require.Less(t, max(index, uint64(place))-min(index, uint64(place)), resident)
			}
			assert.True(t, seed != 0 || slices.IsSorted(order))
			slices.Sort(order)
			require.Equal(t, generate(int(groups), func(i int) uint64 { return uint64(i) }), order)
		}
		assert.Len(t, orders, choose(min(groups, resident) == 1, 1, 4), size)
	}
}

// ds_gws_init and ds_gws_barrier on v0, and the moves of M0 and v0 before them, as llvm-mc encodes them for gfx90a.
func gwsProgram(others uint32, instruction uint32) []byte {
	const clearM0, moveConstant, endProgram = 0xbefc0080, 0x7e000280, 0xbf810000
	return encode([]uint32{clearM0, moveConstant + others, instruction, 0, endProgram})
}

func TestGridBarrierHoldsWavesUntilAllHaveCome(t *testing.T) {
	const initialise, barrier, groups = 0xd9330000, 0xd93b0000, 5
	g, unit := newGPU("gfx90a"), new(GWS)
	require.Equal(t, chip.ByName("gfx90a").GWSBarrier, uint32(barrier))
	launch := func(instruction, groups uint32, unit *GWS) *Launch {
		l := g.bare(maxLanes, gwsProgram(4, instruction))
		l.Grid[0], l.GWS, l.Watchdog, l.Scratch = groups*maxLanes, unit, new(impatient), g.scratch(l.Scratch.WaveSize, groups)
		return l
	}
	assert.ErrorIs(t, faultOf(t, g, launch(barrier, groups, nil)), errNoGWS)
	assert.ErrorIs(t, faultOf(t, g, launch(barrier, groups, unit)), errGWSUninitialised)
	require.NoError(t, g.Run(t.Context(), launch(initialise, 1, unit)))
	for range 2 { // The last to come sets the count again.
		require.NoError(t, g.Run(t.Context(), launch(barrier, groups, unit)))
	}
	fault := faultOf(t, g, launch(barrier, groups-1, unit))
	assert.Equal(t, FaultDeadlock, fault.Kind)
	assert.Equal(t, "ds_gws_barrier", fault.Mnemonic)
}
