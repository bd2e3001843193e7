package race

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/sim/access"
)

const (
	testGroups, testWaves, testPhases = 3, 3, 3
	testMemory                        = 3 * pageSize
)

// op is an access that a wave makes between two barriers.
type op struct {
	Access
	inLDS              bool
	group, wave, phase int
}

func lanesAt(size uint32, offsets ...uint32) access.Lanes {
	l := access.Lanes{Size: size, Active: 1<<len(offsets) - 1, Offsets: new([64]uint32), Lowest: slices.Min(offsets), Highest: slices.Max(offsets)}
	copy(l.Offsets[:], offsets)
	return l
}

func randomOp(random *rand.Rand, pc int) op {
	kind, size := []Kind{Load, Load, Store, Update, AtomicLoad}[random.IntN(5)], uint32(4)
	if kind != Update {
		size <<= random.IntN(3)
	}
	// Most lie near the end of a page.
	start, stride := pageSize-256+random.Uint32N(512), []uint32{0, size, 2 * size, 500}[random.IntN(4)]
	offsets := make([]uint32, 1+random.IntN(8))
	for lane := range offsets {
		offsets[lane] = start + uint32(lane)*stride + random.Uint32N(8)/7*64
	}
	return op{
		Access: Access{Lanes: lanesAt(size, offsets...), PC: uint64(pc), Kind: kind, Changes: func(_, _ uint64) bool { return true }},
		inLDS:  random.IntN(2) == 0, group: random.IntN(testGroups), wave: random.IntN(testWaves), phase: random.IntN(testPhases),
	}
}

// races is the definition, for programs that synchronise only by barriers.
func (a *op) races(b *op) bool {
	overlap := false
	for addr, end := range a.Ranges() {
		overlap = overlap || b.Touching(addr, end) != 0
	}
	unordered := a.wave != b.wave && a.phase == b.phase
	if a.group != b.group {
		unordered = !a.inLDS
	}
	conflict := a.Kind == Store || b.Kind == Store || min(a.Kind, b.Kind) == Load && max(a.Kind, b.Kind) == Update
	return overlap && unordered && conflict && a.inLDS == b.inLDS
}

// runInAnyOrder returns the first race of a random schedule.
func runInAnyOrder(random *rand.Rand, ops []op) *Race {
	var groups [testGroups]Group
	var passed [testGroups][testWaves]int
	d := New(true)
	for i := range groups {
		groups[i].Start(d, uint64(i), testWaves, testMemory)
	}
	for ops = slices.Clone(ops); len(ops) > 0; {
		group, wave := random.IntN(testGroups), random.IntN(testWaves)
		w, phase := groups[group].Wave(wave), passed[group][wave]
		i := slices.IndexFunc(ops, func(o op) bool { return o.group == group && o.wave == wave && o.phase == phase })
		switch {
		case phase > slices.Min(passed[group][:]):
		case i < 0:
			w.Arrive()
			w.Wait()
			passed[group][wave]++
		default:
			check := w.Global
			if ops[i].inLDS {
				check = w.LDS
			}
			if race := check(&ops[i].Access); race != nil {
				return race
			}
			ops = slices.Delete(ops, i, i+1)
		}
	}
	return nil
}

func TestEveryScheduleFindsJustTheRacesOfTheDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		// A program with no race, and then one more access, which has some.
		var ops []op
		var racy op
		for len(ops) < 40 || racy.Offsets == nil {
			next := randomOp(random, len(ops))
			if slices.ContainsFunc(ops, func(o op) bool { return o.races(&next) }) {
				racy = next
			} else if len(ops) < 40 {
				ops, racy = append(ops, next), op{}
			}
		}
		require.Nil(t, runInAnyOrder(random, ops))
		ops = append(ops, racy)
		for range 4 {
			race := runInAnyOrder(random, ops)
			require.NotNil(t, race)
			require.True(t, ops[race.Earlier.PC].races(&ops[race.Later.PC]))
			for _, party := range []Party{race.Earlier, race.Later} {
				o := ops[party.PC]
				require.Equal(t, Party{o.Kind, party.PC, uint64(o.group), o.wave, party.Lane}, party)
				require.NotZero(t, o.Touching(race.Addr, race.Addr+1)>>party.Lane&1)
			}
		}
	}
}

func TestWorkBetweenSignalAndWaitIsOnNeitherSideOfTheBarrier(t *testing.T) {
	var g Group
	g.Start(New(true), 0, 2, 64)
	early, late := g.Wave(0), g.Wave(1)
	require.Nil(t, late.LDS(&Access{Lanes: lanesAt(4, 0), Kind: Load}))
	late.Arrive()
	require.Nil(t, late.LDS(&Access{Lanes: lanesAt(4, 4), Kind: Load}))
	early.Arrive()
	early.Wait()
	late.Wait()
	assert.Nil(t, early.LDS(&Access{Lanes: lanesAt(4, 0), Kind: Store}))
	assert.NotNil(t, early.LDS(&Access{Lanes: lanesAt(4, 4), Kind: Store}))
}

func TestStoreJustBelowNullEnds(t *testing.T) {
	var g Group
	g.Start(New(true), 0, 1, 0)
	lanes := lanesAt(4, math.MaxUint32-15, math.MaxUint32-3)
	lanes.Base = math.MaxUint32 << 32
	assert.Nil(t, g.Wave(0).Global(&Access{Lanes: lanes, Kind: Store}))
}

func TestGridBarrierOrdersOnlyItsOwnRound(t *testing.T) {
	var fast, slow Group
	d := New(false)
	fast.Start(d, 0, 1, 0)
	slow.Start(d, 1, 1, 0)
	writer, reader := fast.Wave(0), slow.Wave(0)
	require.Nil(t, writer.Global(&Access{Lanes: lanesAt(4, 0), Kind: Store}))
	writer.ArriveAtGrid(0)
	reader.ArriveAtGrid(0)
	writer.PassGrid(0)
	require.Nil(t, writer.Global(&Access{Lanes: lanesAt(4, 4), Kind: Store}))
	writer.ArriveAtGrid(1)
	reader.PassGrid(0)
	reader.Acquire()
	assert.Nil(t, reader.Global(&Access{Lanes: lanesAt(4, 0), Kind: Load}))
	assert.NotNil(t, reader.Global(&Access{Lanes: lanesAt(4, 4), Kind: Load}))
}

func TestClocksJoinAsVectorsDo(t *testing.T) {
	const groups = 100
	random := rand.New(rand.NewPCG(3, 4))
	clocks, vectors := make([]*clock, 5), make([][groups][testWaves]uint64, 5)
	for range 2000 {
		to, from := random.IntN(len(clocks)), random.IntN(len(clocks))
		own, time := segment{group: random.Uint64N(groups), wave: random.IntN(testWaves), known: clocks[from]}, random.Uint64N(math.MaxUint16)
		clocks[to] = clocks[to].join(own.clockAt(time, 0))
		vectors[to][own.group][own.wave] = max(vectors[to][own.group][own.wave], time)
		for group := range uint64(groups) {
			var got [testWaves]uint64
			if p := clocks[to].of(group); p != nil {
				copy(got[:], p.times)
			}
			for wave, time := range vectors[from][group] {
				vectors[to][group][wave] = max(vectors[to][group][wave], time)
			}
			if got != vectors[to][group] {
				t.Fatalf("workgroup %d is at %v, not %v", group, got, vectors[to][group])
			}
		}
	}
}
