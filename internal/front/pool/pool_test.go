package pool

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	_ "github.com/gohal/gohal/internal/devtools/testenv/seeded"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func TestSmallBlocksShareASmallSlab(t *testing.T) {
	p := New[int](new(memory).grow)
	for range 1000 {
		allocate(t, p, 3, nil)
	}
	assert.Equal(t, Stats{Reserved: 2 * mib, PeakReserved: 2 * mib, Used: 256_000, Slabs: 1}, p.Stats())
}

func TestLargeSizesAreNotRoundedToHugePages(t *testing.T) {
	p := New[int](new(memory).grow)
	allocate(t, p, 2*mib+1, nil)
	assert.EqualValues(t, 2*mib+4*kib, p.Stats().Reserved)
	for range 999 {
		allocate(t, p, 2*mib+1, nil)
	}
	assert.InEpsilon(t, 1000*2*mib, p.Stats().Reserved, 0.03)
}

func TestSlabOfARecurringTemporaryStaysWhole(t *testing.T) {
	p := New[int](new(memory).grow)
	for range 4 {
		p.Free(allocate(t, p, 256*mib, nil))
		allocate(t, p, 4*mib, nil)
	}
	assert.EqualValues(t, (256+4*4)*mib, p.Stats().PeakReserved)
}

func TestKeepingASlabInVainCostsLittle(t *testing.T) {
	for _, size := range []int64{mib, 32 * mib} {
		p := New[int](new(memory).grow)
		p.Free(allocate(t, p, 256*mib, nil))
		for range 256 * mib / size {
			allocate(t, p, size, nil)
		}
		assert.LessOrEqual(t, float64(p.Stats().PeakReserved), 1.15*256*mib)
	}
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	p, owner := New[int](new(memory).grow), new(int)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		a, b := allocate(t, p, 4*kib, owner), allocate(t, p, 100, owner)
		p.Free(a)
		p.Free(b)
	}))
}

func TestImpossibleSizes(t *testing.T) {
	var m memory
	p := New[int](m.grow)
	for size, want := range map[int64]error{0: hal.ErrInvalidArgument, -1: hal.ErrInvalidArgument, math.MaxInt64: hal.ErrOutOfMemory} {
		_, err := p.Allocate(size, nil)
		assert.ErrorIs(t, err, want)
	}
	assert.Zero(t, m.grows)
}

func TestExhaustion(t *testing.T) {
	t.Run("trims", func(t *testing.T) {
		p := New[int]((&memory{limit: 10 * mib}).grow)
		p.Free(allocate(t, p, 1, nil))
		allocate(t, p, 10*mib, nil)
		assert.Equal(t, 1, p.Stats().Slabs)
	})
	t.Run("asks for the exact size", func(t *testing.T) {
		p := New[int]((&memory{limit: 4 * kib}).grow)
		allocate(t, p, 4*kib, nil)
		_, err := p.Allocate(1, nil)
		assert.ErrorIs(t, err, hal.ErrOutOfMemory)
	})
	t.Run("uses a kept slab", func(t *testing.T) {
		p := New[int]((&memory{limit: 256 * mib}).grow)
		p.Free(allocate(t, p, 256*mib, nil))
		allocate(t, p, 200*mib, nil)
		allocate(t, p, mib, nil)
	})
	t.Run("puts a small block in a large slab", func(t *testing.T) {
		p, owner := New[int]((&memory{limit: 10 * mib}).grow), new(int)
		p.Free(allocate(t, p, 10*mib, nil))
		allocate(t, p, 9*mib, nil)
		b := allocate(t, p, 1, owner)
		assert.EqualValues(t, 256, b.Size())
		assert.Same(t, owner, p.Find(b.Address()+255))
		assert.Nil(t, p.Find(b.Address()+256))
	})
}

func TestDriverErrorsAreReported(t *testing.T) {
	broken := errors.New("broken")
	_, err := New[int](func(int64) (hal.Buffer, error) { return nil, broken }).Allocate(1, nil)
	assert.ErrorIs(t, err, broken)

	m := memory{closeErr: broken}
	p := New[int](m.grow)
	p.Free(allocate(t, p, 1, nil))
	assert.ErrorIs(t, p.Trim(), broken)
	assert.Zero(t, p.Stats().Reserved)

	allocate(t, p, 2*mib, nil)
	m.next -= mib
	_, err = p.Allocate(2*mib, nil)
	assert.ErrorContains(t, err, "overlap")
	assert.Equal(t, 1, m.buffers)
}

func TestDriverIsCalledWithoutTheLock(t *testing.T) {
	m := memory{limit: 9 * mib}
	p := New[int](m.grow)
	calls := 0
	m.onCall = func() {
		calls++
		require.True(t, p.mu.TryLock())
		p.mu.Unlock()
	}
	for _, size := range []int64{1, 3 * mib, 8 * mib} {
		b := allocate(t, p, size, nil)
		before := calls
		p.Free(b)
		assert.Equal(t, before, calls)
	}
	require.NoError(t, p.Trim())
	assert.Equal(t, 7, calls, "three slabs made and closed, and one refusal")
}

func TestConcurrentUse(t *testing.T) {
	var m memory
	p := New[int](m.grow)
	var workers sync.WaitGroup
	for seed := range uint64(8) {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 500 {
				first, second := new(int), new(int)
				b, err := p.Allocate(1+random.Int64N(1<<random.IntN(24)), first)
				if !assert.NoError(t, err) {
					return
				}
				assert.Same(t, first, p.Find(b.Address()))
				b.SetOwner(second)
				assert.Same(t, second, slices.Collect(p.Neighbours(b.Address()))[0])
				p.Free(b)
				if random.IntN(20) == 0 {
					assert.NoError(t, p.Trim())
				}
			}
		})
	}
	workers.Wait()
	require.NoError(t, p.Trim())
	assert.Zero(t, m.held)
}
