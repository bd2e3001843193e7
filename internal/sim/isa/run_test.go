package isa

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

func generate[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

// smallMatrices returns two n×n matrices whose product is exact in any order. No element
// is negative, since gfx11's matrix cores sum products of mixed signs inexactly.
func smallMatrices(n int) (a, b []float32) {
	random := rand.New(rand.NewPCG(1, 2))
	small := func(int) float32 { return float32(random.IntN(17)) }
	return generate(n*n, small), generate(n*n, small)
}

// product returns a×b plus a constant.
func product(n int, a, b []float32, plus float32) []float32 {
	c := generate(n*n, func(int) float32 { return plus })
	gonum.Implementation{}.Sgemm(blas.NoTrans, blas.NoTrans, n, n, n, 1, a, n, b, n, 1, c, n)
	return c
}

func tiles(n uint32) shape {
	n = (n + 15) &^ 15
	return shape{[3]uint32{n, n, 1}, [3]uint16{16, 16, 1}}
}

func TestTiledProduct(t *testing.T) {
	const n = 37
	a, b := smallMatrices(n)
	onEveryBuild(t, func(t *testing.T, g *gpu) {
		c := upload(g, make([]float32, n*n))
		g.run(t, "matmul", tiles(n), upload(g, a), upload(g, b), c, uint32(n))
		assert.Equal(t, product(n, a, b, 0), download[float32](t, c))
	})
}

func TestMatrixCores(t *testing.T) {
	a, b := smallMatrices(16)
	narrow := func(x []float32) []uint16 {
		return generate(len(x), func(i int) uint16 { return uint16(floats.Half.Encode(float64(x[i]), floats.NearestEven)) })
	}
	onEveryBuild(t, func(t *testing.T, g *gpu) {
		if g.chip.Generation == chip.GFX10 {
			return // it has none
		}
		c, lanes := upload(g, make([]float32, 16*16)), g.object.Kernel("matrix").WavefrontSize
		g.run(t, "matrix", line(lanes, uint16(lanes)), upload(g, narrow(a)), upload(g, narrow(b)), c)
		assert.Equal(t, product(16, a, b, 1), download[float32](t, c))
	})
}

func TestPartialWorkgroupsRunEachItemOnce(t *testing.T) {
	const items = 13 * 7 * 5
	onEveryBuild(t, func(t *testing.T, g *gpu) {
		out := upload(g, make([]uint32, items))
		g.run(t, "identify", shape{[3]uint32{13, 7, 5}, [3]uint16{9, 5, 3}}, out)
		g.run(t, "identify", shape{[3]uint32{13, 0, 5}, [3]uint16{9, 5, 3}}, out)
		assert.Equal(t, generate(items, func(i int) uint32 { return uint32(i) }), download[uint32](t, out))
	})
}

func TestUnwantedAxisLeavesTheOthersAlone(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		counters := upload(g, make([]uint32, 2))
		g.run(t, "count_rows", shape{[3]uint32{1, 2, 3}, [3]uint16{1, 1, 1}}, counters)
		assert.Equal(t, []uint32{3, 3}, download[uint32](t, counters))
	})
}

// Division is a dozen instructions, which must together round correctly.
func TestDivisionIsExact(t *testing.T) {
	n := choose(testenv.Full(), 1<<19, 1<<12)
	random := rand.New(rand.NewPCG(3, 4))
	anyOf := func(f floats.Format) uint64 {
		unit, bits := f.Quiet()*2, random.Uint64()
		fraction := [...]uint64{0, 1, unit - 1, bits % unit, bits % unit, bits % unit >> random.IntN(53)}[random.IntN(6)]
		near := random.Uint64N(3) * unit
		exponent := [...]uint64{near, f.Exponent() - near, bits & f.Exponent(), bits & f.Exponent()}[random.IntN(4)]
		return bits&f.Sign() | exponent | fraction
	}
	single := func(int) float32 { return math.Float32frombits(uint32(anyOf(floats.Single))) }
	double := func(int) float64 { return math.Float64frombits(anyOf(floats.Double)) }
	a, b, wideA, wideB := generate(n, single), generate(n, single), generate(n, double), generate(n, double)
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		q, wideQ := upload(g, a), upload(g, wideA)
		g.run(t, "divide", line(uint32(n), 64), upload(g, a), upload(g, b), q, upload(g, wideA), upload(g, wideB), wideQ)
		requireQuotients(t, a, b, download[float32](t, q))
		requireQuotients(t, wideA, wideB, download[float64](t, wideQ))
	})
}

func requireQuotients[T fp.Float](t *testing.T, a, b, quotients []T) {
	t.Helper()
	for i, got := range quotients {
		want := a[i] / b[i]
		if math.Float64bits(float64(got)) != math.Float64bits(float64(want)) && (!fp.IsNaN(got) || !fp.IsNaN(want)) {
			require.Failf(t, "wrong quotient", "%x / %x is %x, not %x", a[i], b[i], want, got)
		}
	}
}

func TestConcurrentDispatchesShareScratch(t *testing.T) {
	const items = 300
	fibonacci := []uint32{0, 1, 1, 2, 3, 5, 8, 13, 21}
	onEveryBuild(t, func(t *testing.T, g *gpu) {
		outs := generate(4, func(int) access.Window {
			return upload(g, generate(items, func(i int) uint32 { return uint32(i % 9) }))
		})
		launches := generate(len(outs), func(i int) *Launch { return g.launch("recurse", line(items, 100), outs[i]) })
		shared := launches[0].Scratch
		var all sync.WaitGroup
		for _, l := range launches {
			l.Scratch = shared
			all.Go(func() { assert.NoError(t, g.Run(t.Context(), l)) })
		}
		all.Wait()
		for _, out := range outs {
			assert.Equal(t, generate(items, func(i int) uint32 { return fibonacci[i%9] }), download[uint32](t, out))
		}
	})
}

func addAtomic(cell []byte, n uint64) {
	for old := loadAtomic(cell); !swapAtomic(cell, old, old+n); {
		old = loadAtomic(cell)
	}
}

func TestAtomicsAreAtomicWithTheHost(t *testing.T) {
	const items = 1 << 16
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		counter := upload(g, []uint32{0})
		var host sync.WaitGroup
		host.Go(func() {
			for range items {
				addAtomic(counter.Data, 1)
			}
		})
		g.run(t, "count", line(items, 4), counter)
		host.Wait()
		assert.Equal(t, []uint32{2 * items}, download[uint32](t, counter))
	})
}

// startWaiting runs a kernel that waits for the flag to be cleared.
func startWaiting(ctx context.Context, g *gpu) (flag access.Window, result <-chan error) {
	flag, done := upload(g, []uint32{0}), make(chan error, 1)
	l := g.launch("await", line(1, 1), flag)
	go func() { done <- g.Run(ctx, l) }()
	for loadAtomic(flag.Data) == 0 {
		runtime.Gosched()
	}
	return flag, done
}

func TestKernelWaitsForTheHost(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		flag, result := startWaiting(t.Context(), g)
		swapAtomic(flag.Data, 1, 0)
		assert.NoError(t, <-result)
	})
}

func TestCancellingEndsAnEndlessKernel(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		cause := errors.New("enough")
		ctx, cancel := context.WithCancelCause(t.Context())
		_, result := startWaiting(ctx, g)
		cancel(cause)
		assert.ErrorIs(t, <-result, cause)
	})
}

func TestWavesWaitForEachOther(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, g *gpu) {
		out, lanes := upload(g, make([]uint32, 4)), g.object.Kernel("await_wave").WavefrontSize
		g.run(t, "await_wave", line(4*lanes, uint16(4*lanes)), out)
		assert.Equal(t, []uint32{3, 2, 1, 0}, download[uint32](t, out))
	})
}

func TestMoreWorkgroupsThanCoresWaitForEachOther(t *testing.T) {
	groups := uint32(min(runtime.GOMAXPROCS(0)+8, 512))
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		arrived := upload(g, []uint32{0})
		g.run(t, "await_groups", line(groups, 1), arrived)
		assert.Equal(t, []uint32{groups}, download[uint32](t, arrived))
	})
}

func TestFreshStateIsGarbageEveryTime(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		out := upload(g, make([]uint32, 3))
		for range 2 {
			g.run(t, "fresh", line(1, 1), out)
			assert.Equal(t, []uint32{garbage, garbage, garbage}, download[uint32](t, out))
		}
	})
}

func TestDynamicVGPRs(t *testing.T) {
	// s_alloc_vgpr 32; s_cselect_b32 s0, 1, 0; s_alloc_vgpr 0x101; s_endpgm
	w := startWave(t, variantsIn(t, "gfx1201")[0], encode([]uint32{0xbe8053a0, 0x98008081, 0xbe8053ff, 0x101, 0xbfb00000}))
	w.program.resources |= 1 << dynamicVGPRs
	w.runGroup()
	assert.EqualValues(t, 1, w.S[0])
	assert.False(t, w.SCC)
}

func TestChangedCodeRunsOnlyAfterInvalidation(t *testing.T) {
	const endProgram, trap = 0xbf810000, 0xbf920002
	g := newGPU("gfx942")
	l := g.bare(maxLanes, encode(uint32(endProgram)))
	require.NoError(t, g.Run(t.Context(), l))
	code := g.windows[0]
	copy(code.Data[len(code.Data)-4:], encode(uint32(trap)))
	g.InvalidateCode(code.Addr+1<<20, 1<<20)
	require.NoError(t, g.Run(t.Context(), l))
	g.InvalidateCode(code.Addr, uint64(len(code.Data)))
	assert.Equal(t, FaultTrap, faultOf(t, g, l).Kind)
}

func TestSmallDispatchDoesNotAllocate(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector empties pools at random")
	}
	onEveryTarget(t, func(t *testing.T, g *gpu) {
		data := upload(g, make([]uint32, 64))
		l := g.launch("copy", line(64, 64), data, data, uint32(1))
		l.Footprint = new(access.Footprint)
		assert.Zero(t, testing.AllocsPerRun(100, func() { require.NoError(t, g.Run(context.Background(), l)) }))
	})
}
