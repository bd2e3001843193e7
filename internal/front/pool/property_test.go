package pool

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gohal/gohal/hal"
)

// machine drives a pool beside a list of what must be live in it.
type machine struct {
	memory *memory
	pool   *Pool[int]
	live   []entry // by address
	serial int
}

type entry struct {
	block      *Block[int]
	start, end uint64
	owner      *int
}

func (m *machine) newOwner() *int {
	m.serial++
	return new(m.serial)
}

func (m *machine) pick(t *rapid.T) int {
	if len(m.live) == 0 {
		t.Skip("nothing is live")
	}
	return rapid.IntRange(0, len(m.live)-1).Draw(t, "block")
}

func (m *machine) allocate(t *rapid.T) {
	size := int64(1)<<rapid.IntRange(1, 26).Draw(t, "scale") + rapid.Int64Range(-1, 9000).Draw(t, "excess")
	owner := m.newOwner()
	b, err := m.pool.Allocate(size, owner)
	if err != nil {
		require.ErrorIs(t, err, hal.ErrOutOfMemory)
		require.Greater(t, size+4*kib, m.memory.limit-m.memory.held, "the driver had room")
		return
	}
	rounding := int64(256)
	if size > 512*kib {
		rounding = 4 * kib
	}
	require.Equal(t, (size+rounding-1)/rounding*rounding, b.Size())
	require.Zero(t, b.Address()%hal.Alignment)
	require.Equal(t, b.Buffer().Address()+uint64(b.Offset()), b.Address())
	require.GreaterOrEqual(t, b.Offset(), int64(0))
	require.LessOrEqual(t, b.Offset()+b.Size(), b.Buffer().Size())
	m.live = append(m.live, entry{b, b.Address(), b.Address() + uint64(b.Size()), owner})
	slices.SortFunc(m.live, func(a, b entry) int { return cmp.Compare(a.start, b.start) })
}

func (m *machine) free(t *rapid.T) {
	i := m.pick(t)
	e := m.live[i]
	m.pool.Free(e.block)
	m.live = slices.Delete(m.live, i, i+1)
	m.checkAddress(t, e.start)
}

func (m *machine) setOwner(t *rapid.T) {
	e := &m.live[m.pick(t)]
	e.owner = rapid.SampledFrom([]*int{nil, m.newOwner()}).Draw(t, "owner")
	e.block.SetOwner(e.owner)
}

func (m *machine) trim(t *rapid.T) {
	require.NoError(t, m.pool.Trim())
	busy := map[hal.Buffer]bool{}
	for _, e := range m.live {
		busy[e.block.Buffer()] = true
	}
	require.Len(t, busy, m.memory.buffers)
}

func (m *machine) lookUp(t *rapid.T) {
	e := m.live[m.pick(t)]
	anywhere := 1<<32 + rapid.Uint64Range(0, m.memory.next).Draw(t, "address")
	for _, addr := range []uint64{0, e.start - 1, e.start, (e.start + e.end) / 2, e.end - 1, e.end, anywhere} {
		m.checkAddress(t, addr)
	}
}

func (m *machine) checkAddress(t *rapid.T, addr uint64) {
	var holder *int
	var neighbours []*int
	for _, e := range m.live {
		if e.owner == nil {
			continue
		}
		if e.start > addr {
			neighbours = append(neighbours, e.owner)
			break
		}
		neighbours = []*int{e.owner}
		if addr < e.end {
			holder = e.owner
		}
	}
	require.Equal(t, holder, m.pool.Find(addr))
	require.Equal(t, neighbours, slices.Collect(m.pool.Neighbours(addr)))
}

func (m *machine) check(t *rapid.T) {
	want := Stats{Reserved: m.memory.held, PeakReserved: m.memory.peak, Slabs: m.memory.buffers}
	var end uint64
	for _, e := range m.live {
		if e.start < end || e.start != e.block.Address() {
			t.Fatalf("the block at %#x overlaps another or has moved", e.start)
		}
		end = e.end
		want.Used += int64(e.end - e.start)
	}
	require.Equal(t, want, m.pool.Stats())
}

func TestPoolAgreesWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		driver := &memory{limit: rapid.SampledFrom([]int64{mib, 5 * mib, 70 * mib, 1 << 40}).Draw(t, "limit")}
		m := machine{memory: driver, pool: New[int](driver.grow)}
		for range 4 {
			t.Repeat(map[string]func(*rapid.T){
				"allocate": m.allocate, "allocate more": m.allocate, "free": m.free,
				"set owner": m.setOwner, "trim": m.trim, "look up": m.lookUp, "": m.check,
			})
		}
		for len(m.live) > 0 {
			m.free(t)
		}
		m.trim(t)
		require.Equal(t, Stats{PeakReserved: driver.peak}, m.pool.Stats())
		require.Zero(t, driver.held)
	})
}
