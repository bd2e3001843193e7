package pool

import (
	"sync"
	"testing"

	"github.com/gohal/gohal/hal"
)

// memory stands for a driver. It hands out addresses with nothing behind them.
type memory struct {
	limit    int64  // zero for none
	closeErr error  // what closing a buffer returns
	onCall   func() // runs in each call, if set

	mu         sync.Mutex
	next       uint64
	held, peak int64
	buffers    int
	grows      int
}

type fakeBuffer struct {
	memory  *memory
	address uint64
	size    int64
}

func (m *memory) grow(size int64) (hal.Buffer, error) {
	if m.onCall != nil {
		m.onCall()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.grows++
	if m.limit != 0 && m.held+size > m.limit {
		return nil, hal.ErrOutOfMemory
	}
	// Slabs touch, so that a merge across their borders would show.
	b := &fakeBuffer{memory: m, address: 1<<32 + m.next, size: size}
	m.next += uint64(size)
	m.held += size
	m.peak = max(m.peak, m.held)
	m.buffers++
	return b, nil
}

func (b *fakeBuffer) Address() uint64 { return b.address }
func (b *fakeBuffer) Size() int64     { return b.size }
func (b *fakeBuffer) Bytes() []byte   { return nil }

func (b *fakeBuffer) Close() error {
	m := b.memory
	if m.onCall != nil {
		m.onCall()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held -= b.size
	m.buffers--
	return m.closeErr
}

func allocate(tb testing.TB, p *Pool[int], size int64, owner *int) *Block[int] {
	tb.Helper()
	b, err := p.Allocate(size, owner)
	if err != nil {
		tb.Fatal(err)
	}
	return b
}
