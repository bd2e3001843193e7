package vm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/bytecode"
	bt "github.com/gohal/gohal/internal/iree/bytecode/bytecodetest"
)

func TestACompiledModuleRuns(t *testing.T) {
	in := new(host).link(t, loadCompiled(t, bt.Sample))
	assert.Equal(t, []int64{40 + 1<<40}, numbers(t, in, "accumulate", i64(1<<40)))
	assert.Equal(t, []int64{42}, numbers(t, in, "accumulate", i64(2-1<<40)))
	const a, b = 1<<40 + 1, -1 << 50
	for times, want := range []int64{a, b, a, b} {
		assert.Equal(t, []int64{want}, numbers(t, in, "swapped", i32(int32(times)), i64(a), i64(b)))
	}
}

// countingReader counts the bytes that are read, and fails while err is set.
type countingReader struct {
	io.ReaderAt
	bytes int
	err   error
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	r.bytes += len(p)
	return r.ReaderAt.ReadAt(p, offset)
}

func TestAnExternalSegmentIsReadOnlyOnDemand(t *testing.T) {
	file := &countingReader{ReaderAt: bytes.NewReader(bt.Sample)}
	m, err := bytecode.Load(io.NewSectionReader(file, 0, int64(len(bt.Sample))))
	require.NoError(t, err)
	file.bytes = 0
	results, err := call(t.Context(), new(host).link(t, m), "constants")
	require.NoError(t, err)
	small, large := results[0].Ref.(*Buffer), results[1].Ref.(*Buffer)
	r, err := small.Reader(t.Context())
	require.NoError(t, err)
	data, err := io.ReadAll(r)
	require.NoError(t, err)
	assert.Equal(t, []byte{1, 2, 3}, data)
	assert.EqualValues(t, 8192, large.Len())
	assert.False(t, large.Mutable())
	assert.Zero(t, file.bytes)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = large.Reader(cancelled)
	assert.ErrorIs(t, err, context.Canceled)
	for range 2 {
		r, err = large.Reader(t.Context())
		require.NoError(t, err)
	}
	_, err = r.ReadAt(data, 100)
	require.NoError(t, err)
	assert.Equal(t, []byte{7, 7, 7}, data)
	assert.Equal(t, 8192+3, file.bytes, "the sum is checked once")

	file.err = errHost
	_, err = large.Bytes()
	assert.ErrorIs(t, err, errHost)
	file.err = nil
	for range 2 {
		data, err = large.Bytes()
		require.NoError(t, err)
		assert.Equal(t, bytes.Repeat([]byte{7}, 8192), data)
	}
	assert.Equal(t, 8192+3+8192, file.bytes)
}

func TestAnErrorHasTheProgramsStack(t *testing.T) {
	_, err := call(t.Context(), new(host).link(t, loadCompiled(t, bt.Failing)), "outer", i32(5))
	assert.EqualError(t, err, "not found: as asked\n\tat failing.inner+0x15 (failing.mlir:9:5)\n\tat failing.outer+0x1")
	assert.ErrorIs(t, err, hal.ErrNotFound)
	e, ok := errors.AsType[*Error](err)
	require.True(t, ok)
	assert.Equal(t, &Error{
		Err:   &Failure{Code: 5, Message: "as asked"},
		Stack: []Frame{{"failing.inner", 0x15, "failing.mlir:9:5"}, {"failing.outer", 1, ""}},
	}, e)
}

func TestTheStackIsBounded(t *testing.T) {
	in := new(host).link(t, hosted(
		bt.Function{Name: "deep", Source: "call 0 [] []; return []"},
		bt.Function{Name: "words", Words: 1 << 14, Source: "const.i32.zero i16000; call 1 [] []; return []"},
		bt.Function{Name: "refs", Refs: 1 << 13, Source: "call @0 [] [r8000]; call 2 [] []; return []"},
	).Load(t))
	_, err := call(t.Context(), in, "deep")
	assert.ErrorContains(t, err, "\n\tat m.deep+0x1\n\tand 1008 more")
	for _, name := range []string{"words", "refs"} {
		_, err = call(t.Context(), in, name)
		assert.ErrorIs(t, err, hal.ErrOutOfRange)
		assert.ErrorContains(t, err, "more than 1048576 registers")
	}
}

func TestFramesSurviveTheGrowthOfTheStack(t *testing.T) {
	// f(n) = n + f(n-1). Register 8000 must start as zero, whatever an earlier call left in it.
	in := new(host).link(t, hosted(bt.Function{Name: "f", Signature: "i_i", Words: 1 << 13, Source: `
		add.i32 i0 i8000 i8000; cond_br i0 ^more {} ^done {}
		more: const.i32 1 i1; sub.i32 i0 i1 i0; call 0 [i0] [i0]; add.i32 i0 i8000 i0; br ^done {}
		done: return [i0]`}).Load(t))
	for range 2 {
		assert.Equal(t, []int64{5050}, numbers(t, in, "f", i32(100)))
	}
}

func TestCallBorrowsArgumentsAndGivesResults(t *testing.T) {
	h := new(host)
	in := h.link(t, hosted(bt.Function{Name: "f", Signature: "iIfFr_rFfIi", Source: `
		call @3 [i0 i2 i4 i6 R0] [r1 i8 i10 i12 i14]; return [r1 i8 i10 i12 i14]`}).Load(t))
	o := h.newObject()
	args := []Value{i32(-1), i64(-2), {Kind: F32, Bits: uint64(math.Float32bits(-3))}, {Kind: F64, Bits: math.Float64bits(0.1)}, {Kind: Reference, Ref: o}}
	results, err := call(t.Context(), in, "f", args...)
	require.NoError(t, err)
	assert.Equal(t, []Value{args[4], args[3], args[2], args[1], args[0]}, results)
	assert.EqualValues(t, 2, o.count.Load())
	o.Release()
	o.Release()

	_, err = call(t.Context(), in, "f", args[1:]...)
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	assert.ErrorContains(t, err, "signature 0iIfFr_rFfIi, and got the arguments [i64 f32 f64 ref]")
	_, err = call(t.Context(), in, "f", results...)
	assert.ErrorContains(t, err, "got the arguments [ref f64 f32 i64 i32]")
	assert.ErrorContains(t, in.Call(t.Context(), in.Functions()[0], args, nil), "room for 0 results")
}

func TestCancellationStopsACall(t *testing.T) {
	for _, source := range []string{
		"br ^loop {}; loop: br ^loop {}; next:",
		"br ^loop {}; loop: br_table i20 ^loop {} 0:16; next:",
		"call 1 [i20 i30 r9 i20] [i0 i2 r0 i4]",
		"buffer.alloc i32 i20 r0",
		"list.alloc 0 i20 r0; list.resize r0 i21",
	} {
		ctx, cancel := context.WithCancel(t.Context())
		signals := 0
		h := &host{onSignal: func(*Call) error { signals++; cancel(); return nil }}
		in := h.link(t, failing("call @5 [] [];"+source).module(t).Load(t))
		for range 2 {
			_, err := call(ctx, in, "f")
			assert.ErrorIs(t, err, context.Canceled, source)
			h.assertReleased(t)
		}
		assert.Equal(t, 1, signals, "a call does not start once its context is done")
	}
}

func TestAFaultyHostFunction(t *testing.T) {
	h := new(host)
	in := h.link(t, failing("call @5 [] []").module(t).Load(t))
	h.onSignal = func(c *Call) error { c.ReturnRef(h.newObject()); return nil }
	_, err := call(t.Context(), in, "f")
	assert.ErrorContains(t, err, "host.signal: wrong state: its results do not match its signature, 0v_v")

	h.onSignal = func(*Call) error { panic(errHost) }
	assert.PanicsWithValue(t, errHost, func() { _, _ = call(t.Context(), in, "f") })
	h.assertReleased(t)

	h.onSignal = nil
	assert.Empty(t, numbers(t, in, "f"))
}

// nest puts its argument in a list, that in another, and so on. If closed is not 0, the innermost holds the outermost.
var nest = bt.Function{Name: "f", Signature: "rii_v", Source: `
	const.i32 1 i2; const.i32 2 i3; list.alloc 0 i3 r1; list.resize r1 i3; list.set.ref r1 i4 R0; br ^loop {r1 r0}
	loop: list.alloc 0 i2 r2; list.resize r2 i2; list.set.ref r2 i4 R0; sub.i32 i0 i2 i0; cond_br i0 ^loop {R2 r0} ^end {}
	end: cond_br i1 ^close {} ^done {}
	close: list.set.ref r1 i2 r2; br ^done {}
	done: return []`}

func TestDeeplyNestedListsAreReleased(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	h := new(host)
	list := NewList(h.newObject(), nil)
	assert.Empty(t, numbers(t, h.link(t, hosted(nest).Load(t)), "f", Value{Kind: Reference, Ref: list}, i32(100_000), i32(0)))
	assert.EqualValues(t, 1, h.references.Load())
	list.Release()
}

func TestCyclesOfListsOnlyUseUpTheHeap(t *testing.T) {
	in, err := Link(t.Context(), new(host).modules(), hosted(nest).Load(t))
	require.NoError(t, err)
	in.heap.limit = 1 << 16
	for calls := 0; err == nil; calls++ {
		require.Less(t, calls, 100)
		_, err = call(t.Context(), in, "f", Value{Kind: Reference}, i32(10), i32(1))
	}
	assert.ErrorIs(t, err, hal.ErrOutOfMemory)
	assert.NoError(t, in.Close(t.Context()))
}

func TestAProgramChangesAListOfTheHosts(t *testing.T) {
	h := new(host)
	in := h.link(t, hosted(bt.Function{Name: "f", Signature: "ri_r", Source: "list.resize r0 i0; const.i32 1 i1; list.get.ref r0 i1 9 r1; return [R1]"}).Load(t))
	second := h.newObject()
	list := NewList(h.newObject(), second)
	defer list.Release()
	results, err := call(t.Context(), in, "f", Value{Kind: Reference, Ref: list}, i32(50))
	require.NoError(t, err)
	assert.Same(t, second, results[0].Ref)
	second.Release()
}

func TestCountTellsTheLastReference(t *testing.T) {
	var c Count
	for range 100 { // it can be used again
		assert.Zero(t, c.extra.Load())
		const owners = 4
		for range owners - 1 {
			c.Retain()
		}
		assert.EqualValues(t, owners-1, c.extra.Load())
		var wg sync.WaitGroup
		last := make(chan struct{}, owners)
		for range owners {
			wg.Go(func() {
				if c.Drop() {
					last <- struct{}{}
				}
			})
		}
		wg.Wait()
		require.Len(t, last, 1)
	}
}

// model is shaped like a compiled model: a little arithmetic, and a call of the host with many
// arguments, over and over. It returns its argument times the repeats.
func model(tb testing.TB, repeats int) (*Instance, *Function) {
	tb.Helper()
	step := fmt.Sprintf(`
		const.i64 64:64 i4; mul.i64 i0 i4 i6; add.i64 i6 i4 i6; and.i64 i6 i4 i6; trunc.i64.i32 i6 i8; const.i32.zero i9
		global.load.ref 0 9 r0; call.variadic @2 [-1 4 8 -1] [i9 r0 i0 r1 i10 r1 i10 R0 i10 %s i2] [i2 i8]`, strings.Repeat("i9 ", 8))
	in := new(host).link(tb, hosted(
		bt.Function{Name: "f", Signature: "I_I", Source: "call 1 [i0] [i0]; return [i0]"},
		bt.Function{Signature: "I_I", Source: "const.ref.rodata 0 r1;" + strings.Repeat(step, repeats) + "return [i2]"},
		bt.Function{Name: "__init", Source: "call @0 [] [r0]; global.store.ref 0 9 R0; return []"},
	).Load(tb))
	return in, in.Functions()[0]
}

func TestCallsRunAtTheSameTime(t *testing.T) {
	in, f := model(t, 20)
	require.False(t, f.WritesGlobals)
	var wg sync.WaitGroup
	for n := range int64(4) {
		wg.Go(func() {
			for range 200 {
				results, err := call(t.Context(), in, "f", i64(n))
				assert.NoError(t, err)
				assert.Equal(t, []Value{i64(20 * n)}, results)
			}
		})
	}
	wg.Wait()
}

func TestAWarmCallAllocatesNothing(t *testing.T) {
	in, f := model(t, 20)
	// The least of several, since under the race detector a pool drops some of what it is given.
	least := math.Inf(1)
	for range 50 {
		least = min(least, testing.AllocsPerRun(1, func() {
			args, results := [1]Value{i64(3)}, [1]Value{}
			if err := in.Call(t.Context(), f, args[:], results[:]); err != nil || results[0].Bits != 60 {
				t.Fail()
			}
		}))
	}
	assert.Zero(t, least)
}

// BenchmarkCall runs 3,200 instructions, of which 400 call the host with 18 arguments.
func BenchmarkCall(b *testing.B) {
	in, f := model(b, 400)
	args, results := []Value{i64(3)}, make([]Value, 1)
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, in.Call(b.Context(), f, args, results))
	}
}

func TestADamagedSegmentIsNotStreamed(t *testing.T) {
	damaged := bytes.Clone(bt.Sample)
	damaged[bytes.Index(damaged, bytes.Repeat([]byte{7}, 8192))+5000] ^= 1
	m, err := bytecode.Load(io.NewSectionReader(bytes.NewReader(damaged), 0, int64(len(damaged))))
	require.NoError(t, err)
	results, err := call(t.Context(), new(host).link(t, m), "constants")
	require.NoError(t, err)
	_, err = results[1].Ref.(*Buffer).Reader(t.Context())
	assert.ErrorIs(t, err, hal.ErrMalformed)
}
