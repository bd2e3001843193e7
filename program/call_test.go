package program_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program"
)

// The expected values of tensors are NumPy's.

var (
	scaleWorks = step{function: "main", args: "f32=2, 2x3xf32=1 2 3 4 5 6", want: "2x3xf32=2 4 6 8 10 12"}
	primesWork = step{function: "primes", want: "5xi32=2 3 5 7 11"}
)

func TestElementTypes(t *testing.T) {
	onEachDevice(t, func(s *session) {
		s.play(s.load("types"),
			step{function: "halves", args: "3xbf16=1.5 -2 100, 3xf16=0.5 -3 200", want: "3xbf16=3 -4 200, 3xf16=0.25 9 40000"},
			step{function: "halves", args: "3xf16=0.5 -3 200, 3xf16=0.5 -3 200", err: hal.ErrInvalidArgument, says: []string{"input0", " f16[3]", "bf16[3]"}},
			step{function: "mask", args: "5xi1=1 0 1 1 0, 5xf32=1 2 -3 4 -5", want: "5xi1=0 1 1 0 0, 5xf32=1 0 -3 4 0"},
			step{function: "subtract", args: "3xf64=1.0000000000009095 5 -2.5, 3xf64=1 1 1", want: "3xf64=9.094947017729282e-13 4 -3.5"},
		)
	})
}

func TestSignlessIntegersTakeEitherSign(t *testing.T) {
	onEachDevice(t, func(s *session) {
		s.play(s.load("types"),
			step{function: "larger", args: "3xui8=200 100 255, 3xui8=3 7 5", want: "3xi8=-56 100 -1"},
			step{function: "larger", args: "3xsi8=-56 100 -1, 3xsi8=3 7 5", want: "3xi8=-56 100 -1"},
			step{function: "larger", args: "3xsi16=200 100 255, 3xui8=3 7 5", err: hal.ErrInvalidArgument, says: []string{"input0", "i16[3]", "signless8[3]"}},
		)
	})
}

func TestDemotedFloatsAreRefusedAsDoubles(t *testing.T) {
	onEachDevice(t, func(s *session) {
		s.play(s.load("demoted"),
			step{function: "subtract", args: "3xf64=1 5 -2.5, 3xf64=1 1 1", err: hal.ErrInvalidArgument, says: []string{"input0", "f64[3]", "f32[3]"}},
			step{function: "subtract", args: "3xf32=1 5 -2.5, 3xf32=1 1 1", want: "3xf32=0 4 -3.5"},
		)
	})
}

func TestScalarsBesideATensorOfRankZero(t *testing.T) {
	onEachDevice(t, func(s *session) {
		s.play(s.load("types"),
			step{function: "scalars", args: "i32:-5, f32:1.5, f32=3", want: "i32:-4, f32:3, f32=4.5"},
			step{function: "wide_scalars", args: "i64:-5000000000, f64:1.0000000000009095", want: "i64:-4999999999, f64:2.000000000001819"},
			step{function: "scalars", args: "f32:-5, f32:1.5, f32=3", err: hal.ErrInvalidArgument, says: []string{"input0", "f32", "32"}},
			step{function: "scalars", args: "i32:-5, f32=1.5, f32=3", err: hal.ErrInvalidArgument, says: []string{"input1"}},
			step{function: "scalars", args: "i32:-5, f32:1.5, f32:3", err: hal.ErrInvalidArgument, says: []string{"input2"}},
		)
	})
}

func TestWrongArgumentsAreNamed(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p := s.load("scale")
		for args, says := range map[string][]string{
			"1xf32=2, 2x3xf32=1 2 3 4 5 6": {"input0", "f32[1]", "f32[]"},
			"f32=2, 3x2xf32=1 4 2 5 3 6":   {"input1", "f32[3 2]", " 3]"},
			"f32=2, 6xf32=1 2 3 4 5 6":     {"input1", "f32[6]", " 3]"},
			"f32=2, f32=1":                 {"input1", "f32[]"},
			"f32=2, 1x3xsi32=1 2 3":        {"input1", "i32[1 3]", "f32["},
			"f32=2":                        {"argument", "1", "2"},
			"f32=2, 1x3xf32=1 2 3, f32=2":  {"argument", "3", "2"},
		} {
			s.play(p, step{function: "main", args: args, err: hal.ErrInvalidArgument, says: says}, scaleWorks)
		}
		s.play(p, step{function: "mian", err: hal.ErrNotFound, says: []string{`"mian"`, "main"}})
		s.play(p, step{function: "__init", err: hal.ErrNotFound}, scaleWorks)
	})
}

func TestAProgramThatDeclaresNoTypesChecksThemItself(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p := s.load("undeclared")
		for _, name := range []string{"main", "main$async"} {
			s.play(p,
				step{function: name, args: "1x3xf32=1 2 3", err: hal.ErrInvalidArgument, says: []string{"input0", "f32[1 3]", " 2]"}},
				step{function: name, args: "1x2xsi32=1 2", err: hal.ErrInvalidArgument, says: []string{"input0", "i32[1 2]", "f32["}},
				step{function: name, args: "f32=1", err: hal.ErrInvalidArgument, says: []string{"input0", "f32[]"}},
				step{function: name, args: "f32:1", err: hal.ErrInvalidArgument, says: []string{"input0", "scalar", "tensor"}},
				step{function: name, args: "2x2xf32=1 2 3 4", want: "2x2xf32=2 4 6 8"},
			)
		}
	})
}

// stranger is a value that is neither a tensor nor a scalar.
type stranger struct{}

func (stranger) Type() hal.ElementType { return hal.Float32 }
func (stranger) Shape() []int          { return []int{1, 3} }

func TestUnusableTensorsAreNamed(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p, factor := s.load("scale"), s.tensor("f32=2")
		closed := s.tensor("1x3xf32=1 2 3")
		require.NoError(s, closed.Close())
		unaligned, err := s.tensor("2x3xf32=1 2 3 4 5 6").Slice(1, 2)
		require.NoError(s, err)
		for _, bad := range []struct {
			value program.Value
			err   error
		}{
			{nil, hal.ErrInvalidArgument},
			{(*buffer.Tensor)(nil), hal.ErrInvalidArgument},
			{stranger{}, hal.ErrInvalidArgument},
			{closed, hal.ErrClosed},
			{unaligned, hal.ErrInvalidArgument},
		} {
			_, err := p.Call(s.ctx, "main", factor, bad.value)
			refused(s.T, err, bad.err, "input1")
			s.play(p, scaleWorks)
		}
	})
}

func TestATensorOfAnotherDeviceIsRefused(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p := s.load("scale")
		_, err := p.Call(s.ctx, "main", s.tensor("f32=2"), newSession(s.T, "local").tensor("1x3xf32=1 2 3"))
		refused(s.T, err, hal.ErrInvalidArgument, "input1", "another device")
		s.play(p, scaleWorks)
	})
}

func TestEmptyTensors(t *testing.T) {
	onEachDevice(t, func(s *session) {
		s.play(s.load("scale"), step{function: "main", args: "f32=2, 0x3xf32=", want: "0x3xf32="}, scaleWorks)
		s.play(s.load("results"), step{function: "same", args: "0xf32=", want: "0xf32="})
		s.play(s.load("loops"),
			step{function: "append", args: "0xi32=, 2xi32=7 8, i32=3", want: "6xi32=7 8 7 8 7 8"},
			step{function: "append", args: "0xi32=, 2xi32=7 8, i32=1", want: "2xi32=7 8"},
			step{function: "append", args: "0xi32=, 2xi32=7 8, i32=0", want: "0xi32="},
		)
	})
}

func TestALoopDoesNotKeepItsTensors(t *testing.T) {
	onURIs(t, []string{"local", "vgpu://gfx942"}, func(s *session) {
		s.play(s.load("loops"),
			step{function: "iterate", args: "4xi32=1 2 3 4, i32=0", want: "4xi32=1 2 3 4"},
			step{function: "iterate", args: "4xi32=1 2 3 4, i32=1000", want: "4xi32=558477305 146265690 -265945925 -678157540"},
		)
		assert.Less(s, s.peak(), int64(1000*16), "each turn makes at least 16 bytes")
	})
}

// The host issues these turns much faster than either device runs them.
func TestALoopStaysOnlyALittleAheadOfTheDevice(t *testing.T) {
	const turns, length = 1000, 1024
	onURIs(t, []string{"local", "vgpu://gfx942"}, func(s *session) {
		p, x := s.load("loops"), s.tensor(fmt.Sprintf("%dxi32=%s", length, strings.Repeat("2 ", length)))
		sums, err := device.ReadTensor[int32](s.ctx, s.stream, s.call(p, "count", x, program.ScalarOf[int64](turns)).Tensor(0))
		require.NoError(s, err)
		assert.Equal(s, slices.Repeat([]int32{2 + 2*turns}, length), sums)
		assert.Less(s, s.peak(), int64(turns/10*4*length), "each turn makes a new tensor")
	})
}

func TestALongAsyncLoopDoesNotWaitForItsOwnFence(t *testing.T) {
	onURIs(t, []string{"local"}, func(s *session) {
		gate := newFence()
		results, done := s.callAsync(s.load("loops"), gate, "count", s.tensor("2xi32=1 2"), program.ScalarOf[int64](4000))
		require.NoError(s, gate.Signal())
		require.NoError(s, done.Wait(s.ctx))
		s.holds("2xi32=4001 8002", results...)
	})
}

func TestResultsFeedTheNextCallAndOutliveTheProgram(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p, factor := s.load("scale"), s.tensor("f32=2")
		first := s.call(p, "main", factor, s.tensor("1x3xf32=1 2 3"))
		second := s.call(p, "main", factor, first[0])
		require.NoError(s, p.Close())
		third := s.call(s.load("scale"), "main", factor, second.Tensor(0))
		s.holds("1x3xf32=2 4 6, 1x3xf32=4 8 12, 1x3xf32=8 16 24", first[0], second[0], third[0])
	})
}

func TestResultsInOneAllocationCloseIndependently(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p, args := s.load("results"), s.values("3xf32=1 2 3, 3xf32=4 5 6")
		before := s.footprint()
		for kept, want := range []string{"3xf32=5 7 9", "3xf32=4 10 18"} {
			results := s.call(p, "both", args...)
			require.Equal(s, before.buffers+1, s.footprint().buffers)
			require.NoError(s, results.Tensor(1-kept).Close())
			// This call would take the memory if it were free.
			require.NoError(s, s.call(p, "both", args[0], args[0]).Close())
			s.holds(want, results[kept])
			require.NoError(s, results.Tensor(kept).Close())
			s.settlesAt(before)
		}
	})
}

func TestAResultThatIsItsInputClosesIndependently(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p, x := s.load("results"), s.tensor("2xf32=1 2")
		require.NoError(s, s.call(p, "same", x).Close())
		s.holds("2xf32=1 2", x)
		results := s.call(p, "same", x)
		require.NoError(s, x.Close())
		s.holds("2xf32=1 2", results...)
	})
}

func TestConstantsOutliveTheirResults(t *testing.T) {
	onEachDevice(t, func(s *session) {
		s.play(s.load("results"), primesWork, primesWork)
	})
}

func TestGlobalsLastBetweenCalls(t *testing.T) {
	onEachDevice(t, func(s *session) {
		fresh := step{function: "state", want: "3xf32=1 2 3, 3xf32=0 5 0"}
		s.play(s.load("state"), fresh,
			step{function: "observe", args: "3xf32=4 1 -1", want: "3xf32=1 2 3"},
			step{function: "observe", args: "2xf32=4 1", err: hal.ErrInvalidArgument},
			step{function: "observe", args: "3xf32=2 9 3", want: "3xf32=5 3 2"},
			step{function: "state", want: "3xf32=7 12 5, 3xf32=4 9 3"},
		)
		s.play(s.load("state"), fresh)
	})
}

const cacheRows, cacheBytes = 1024, 1024 * 4 * 4

func TestACacheArgumentIsUpdatedInPlace(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p, cache := s.load("state"), s.tensor("1024x4xf32="+strings.Repeat("0 ", cacheRows*4))
		before := s.peak()
		first := s.call(p, "put", cache, s.tensor("4xf32=1 2 3 4"), program.ScalarOf[int32](1))
		s.call(p, "put", first[0], s.tensor("4xf32=5 6 7 8"), program.ScalarOf[int32](2))
		rows, err := cache.Slice(0, 3)
		require.NoError(s, err)
		s.holds("3x4xf32=0 0 0 0 1 2 3 4 5 6 7 8", rows)
		assert.Less(s, s.peak(), before+cacheBytes)

		_, err = p.Call(s.ctx, "put", cache, s.tensor("4xf32=1 2 3 4"), program.ScalarOf[int32](cacheRows))
		refused(s.T, err, hal.ErrOutOfRange)
	})
}

func TestAGlobalCacheIsUpdatedInPlace(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p := s.load("state")
		before := s.peak()
		s.play(p,
			step{function: "remember", args: "4xf32=1 2 3 4, i32:7"},
			step{function: "remember", args: "4xf32=5 6 7 8, i32:1023"},
		)
		assert.Less(s, s.peak(), before+cacheBytes)
		s.play(p,
			step{function: "recall", args: "i32:7", want: "4xf32=1 2 3 4"},
			step{function: "recall", args: "i32:8", want: "4xf32=0 0 0 0"},
			step{function: "recall", args: "i32:1023", want: "4xf32=5 6 7 8"},
		)
	})
}

func TestAFailureCarriesTheProgramsStack(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p := s.load("results")
		_, err := p.Call(s.ctx, "checked", s.values("3xf32=1 2 3, i32:3")...)
		// 3 is IREE's code for an invalid argument.
		refused(s.T, err, hal.ErrInvalidArgument, "the status is not zero")
		assert.Regexp(s, `\n\tat module@\d+\+0x\w+\n\tat module\.checked\+0x\w+$`, err.Error())
		s.play(p, step{function: "checked", args: "3xf32=1 2 3, i32:0", want: "3xf32=2 4 6"})

		// The compiler keeps source locations only for a module's last function.
		assert.Regexp(s, `\n\tat module\.__init.*affine\.mlir:5:`, s.loadError(compiled("affine")).Error())
	})
}

func TestADeadlineStopsAnEndlessLoop(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p, x := s.load("loops"), s.tensor("4xf32=1 2 3 4")
		ends := step{function: "forever", args: "4xf32=-1 2 3 4", want: "4xf32=-1 2 3 4"}
		s.play(p, ends)
		before, open := s.footprint(), len(s.dev.Leaks())
		for range 5 {
			ctx, cancel := context.WithTimeout(s.ctx, moment)
			_, err := p.Call(ctx, "forever", x)
			cancel()
			require.ErrorIs(s, err, context.DeadlineExceeded)
		}
		s.settlesAt(before)
		assert.Eventually(s, func() bool { return len(s.dev.Leaks()) <= open }, patience, moment)
		s.play(p, ends)
	})
}

func TestACancelledCallChangesNothing(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p := s.load("state")
		ctx, cancel := context.WithCancel(s.ctx)
		cancel()
		_, err := p.Call(ctx, "observe", s.tensor("3xf32=4 1 -1"))
		require.ErrorIs(s, err, context.Canceled)
		s.play(p, step{function: "state", want: "3xf32=1 2 3, 3xf32=0 5 0"})
	})
}

func TestTraces(t *testing.T) {
	onEachDevice(t, func(s *session) {
		var out strings.Builder
		s.play(s.load("results", program.WithTraceOutput(&out)), step{function: "traced", args: "3xf32=1 2 3.5", want: "3xf32=2 4 7"})
		s.play(s.load("hal", program.WithTraceOutput(&out)),
			step{function: "trace", args: "2xf64=1.5 1e-300, 1x2xi16=-1 3"},
			step{function: "trace", args: "2xui8=200 1, 2xi1=1 0"},
		)
		assert.Equal(s, `doubled: f32[3] = [2 4 7]
pair: f64[2] = [1.5 1e-300]
pair: signless16[1 2] = [-1 3]
pair: u8[2] = [200 1]
pair: bool[2] = [1 0]
`, out.String())
	})
}

func TestRunningOutOfMemoryLosesNothing(t *testing.T) {
	s := newSession(t, "vgpu://gfx942?vram=64MiB", device.WithStaging(2, 64<<10))
	p := s.load("scale")
	x, err := s.dev.AllocateTensor(s.ctx, hal.Float32, 3<<20, 3)
	require.NoError(t, err)
	s.closeLater(x)
	_, err = p.Call(s.ctx, "main", s.tensor("f32=2"), x)
	require.ErrorIs(t, err, hal.ErrOutOfMemory)
	s.play(p, scaleWorks)
}
