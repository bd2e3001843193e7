package gpumem

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/sim/hostos"
)

const (
	// chunkSize is the unit in which the GPUs' touches are seen, and fresh memory gets its garbage.
	chunkSize = 64 << 10
	// eagerSize is how much gets garbage before the CPU, whose touches go unseen, is let in.
	eagerSize = 4 * chunkSize
	// eagerLimit bounds that garbage in all of a machine's buffers, since nobody has touched it.
	eagerLimit = 16 << 20
)

// Garbage is what the fresh memory of one machine shares. The zero value is ready for use.
type Garbage struct{ eager atomic.Int64 }

// chunkSet has a bit for each chunk.
type chunkSet []atomic.Uint64

func newChunkSet(size uint64) chunkSet { return make(chunkSet, size/chunkSize/64+1) }

func (s chunkSet) has(chunk uint64) bool { return s[chunk/64].Load()>>(chunk%64)&1 != 0 }

func (s chunkSet) add(chunk uint64) { s[chunk/64].Or(1 << (chunk % 64)) }

// runAround returns the first of the unbroken run of chunks that has the given one, and the chunk after the run.
// It looks far enough that the lanes of a wave, each in a row of a large matrix, lie within it.
func (s chunkSet) runAround(chunk uint64) (first, after uint64) {
	const reach = 1024
	for first = chunk; first > 0 && chunk-first < reach; {
		n := uint64(bits.LeadingZeros64(^(s[(first-1)/64].Load() << (63 - (first-1)%64))))
		if first -= n; n == 0 {
			break
		}
	}
	for after = chunk; after/64 < uint64(len(s)) && after-chunk < reach; {
		n := uint64(bits.TrailingZeros64(^(s[after/64].Load() >> (after % 64))))
		if after += n; n == 0 {
			break
		}
	}
	return first, after
}

// Soil makes new memory private to the GPUs, and gives it seeded garbage in place of zeros.
func (m *Memory) Soil(garbage *Garbage, seed uint64) {
	m.garbage, m.seed, m.cleared = garbage, seed, newChunkSet(m.size)
	m.shared.Store(false)
}

func (m *Memory) share() {
	m.touchMu.Lock()
	defer m.touchMu.Unlock()
	if m.Shared() {
		return
	}
	if size := min(eagerSize, m.size); m.garbage.eager.Load()+int64(size) <= eagerLimit {
		m.eager = int64(size)
		m.garbage.eager.Add(m.eager)
		for offset := uint64(0); offset < size; offset += chunkSize {
			m.prepare(offset / chunkSize)
		}
	}
	m.shared.Store(true)
}

// fresh reports whether no GPU has touched the chunk that holds offset.
func (m *Memory) fresh(offset uint64) bool { return !m.touched.has(offset / chunkSize) }

// touch makes the byte at offset ready for use, and returns a ready range around it.
func (m *Memory) touch(offset uint64) (start, end uint64) {
	chunk := offset / chunkSize
	if m.fresh(offset) {
		m.touchMu.Lock()
		m.prepare(chunk)
		m.touchMu.Unlock()
	}
	first, after := m.touched.runAround(chunk)
	start, end = first*chunkSize, min(after*chunkSize, m.size)
	if m.borrowed {
		// What was pinned starts somewhere in the first page, so only offset is known to be in it.
		start = max(start, min(offset, kfd.PageSize))
	}
	return start, end
}

// prepare gives a chunk its garbage, if that is due, and marks it as touched. It needs touchMu.
func (m *Memory) prepare(chunk uint64) {
	if !m.Shared() && !m.touched.has(chunk) && !m.cleared.has(chunk) {
		const period = 512
		data := m.Bytes(chunk*chunkSize, min(chunkSize, m.size-chunk*chunkSize))
		random := rand.NewPCG(m.seed, chunk)
		for i := 0; i < period; i += 8 {
			// No byte is zero, so that no value of any width passes for a cleared one.
			binary.LittleEndian.PutUint64(data[i:], random.Uint64()|0x4040404040404040)
		}
		raw.Repeat(data, period)
	}
	m.touched.add(chunk)
}

// clearFresh makes a chunk of VRAM that no GPU has touched read as zeros, which takes no memory.
// It reports whether the chunk was such a one.
func (m *Memory) clearFresh(chunk uint64) bool {
	m.touchMu.Lock()
	defer m.touchMu.Unlock()
	if m.cleared == nil || m.touched.has(chunk) {
		return false
	}
	m.cleared.add(chunk)
	// The CPU may have written to it unseen.
	return !m.Shared() || hostos.Discard(m.Bytes(chunk*chunkSize, chunkSize))
}
