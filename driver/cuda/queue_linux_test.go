package cuda

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	_ "github.com/gohal/gohal/internal/devtools/testenv/seeded"
)

// launched is a call of cuLaunchKernel, or the error of a submission.
type launched struct {
	words     [9]uintptr
	arguments []byte
	err       error
}

var anyDispatch = rapid.Custom(func(t *rapid.T) *hal.Command {
	axes := func(name string) [3]uint32 {
		return [3]uint32(rapid.SliceOfN(rapid.Uint32Range(1, 1024), 3, 3).Draw(t, name))
	}
	data := append(rapid.SliceOfN(rapid.Byte(), 16, 40).Draw(t, "data"), make([]byte, rapid.IntRange(0, 2000).Draw(t, "padding"))...)
	return &hal.Command{
		Op: hal.OpDispatch, Data: data,
		Function: &function{
			handle: rapid.Uintptr().Draw(t, "function"),
			info:   hal.FunctionInfo{ArgumentBytes: uint32(len(data)), Params: []hal.Param{{Offset: 8}}},
		},
		Launch:   hal.Launch{Groups: axes("groups"), Size: axes("size"), SharedBytes: rapid.Uint32().Draw(t, "shared")},
		Bindings: []hal.Binding{{Range: hal.Range{Buffer: struct{ hal.Buffer }{}, Address: rapid.Uint64().Draw(t, "address")}}},
	}
})

func TestALaunchTakesBackCachedMemory(t *testing.T) {
	a, result, launches := new(api), statusOutOfMemory, 0
	succeeds := entry{api: a, address: ffi.Func(purego.NewCallback(func() uintptr { return 0 }))}
	a.ctxPushCurrent, a.ctxPopCurrent, a.threadExchangeStreamCaptureMode = succeeds, succeeds, succeeds
	a.errorName, a.errorString = succeeds.address, succeeds.address
	a.launchKernel = entry{api: a, address: ffi.Func(purego.NewCallback(func() uintptr {
		if result == statusSuccess {
			launches++
		}
		return uintptr(result)
	}))}
	q := &queue{primary: &primary{gpu: &gpu{api: a}}, semaphore: semaphore{counter: new(atomic.Uint64)}, reclaim: func() {}}
	c := &hal.Command{Op: hal.OpDispatch, Function: new(function)}
	require.ErrorIs(t, q.SubmitDispatch(c, false, false), hal.ErrOutOfMemory)
	q.reclaim = func() { result = statusSuccess }
	require.NoError(t, q.SubmitDispatch(c, false, false))
	require.Equal(t, 1, launches)
}

// Go functions stand in for CUDA's, so this needs no GPU.
func TestBothPathsMakeTheSameLaunches(t *testing.T) {
	var calls []launched
	var needsContext, hasContext bool
	a := new(api)
	a.ctxPushCurrent.address = ffi.Func(purego.NewCallback(func() uintptr { hasContext = true; return 0 }))
	a.ctxPopCurrent.address = ffi.Func(purego.NewCallback(func() uintptr { hasContext = false; return 0 }))
	a.threadExchangeStreamCaptureMode.address = ffi.Func(purego.NewCallback(func() uintptr { return 0 }))
	a.errorName = ffi.Func(purego.NewCallback(func() uintptr { return 1 }))
	a.errorString, a.launchKernel.api = a.errorName, a
	a.launchKernel.address = ffi.Func(purego.NewCallback(func(f, x, y, z, sizeX, sizeY, sizeZ, shared, stream, _, extra uintptr) uintptr {
		const invalidContext = 201
		if needsContext && !hasContext {
			return invalidContext
		}
		block := ffi.At[[5]uintptr](extra)
		calls = append(calls, launched{
			words:     [...]uintptr{f, x, y, z, sizeX, sizeY, sizeZ, shared, stream},
			arguments: slices.Clone(ffi.Array[byte](block[1], *ffi.At[int](block[3]))),
		})
		return 0
	}))
	rapid.Check(t, func(t *rapid.T) {
		commands := rapid.SliceOfN(anyDispatch, 1, 6).Draw(t, "commands")
		used := rapid.SampledFrom([]int{0, streamCapacity - 3}).Draw(t, "backlog")
		needsContext = rapid.Bool().Draw(t, "needs a context")
		play := func(submit func(*queue, *hal.Command) error) ([]launched, backlog) {
			calls = nil
			q := &queue{primary: &primary{gpu: &gpu{api: a}}, stream: 7, semaphore: semaphore{counter: new(atomic.Uint64)}}
			q.backlog.add(used, false)
			for _, c := range commands {
				if err := submit(q, c); err != nil {
					calls = append(calls, launched{err: err})
				}
			}
			return calls, q.backlog
		}
		general, generalBacklog := play(func(q *queue, c *hal.Command) error { return q.Submit(&hal.Submission{Command: c}) })
		fast, fastBacklog := play(func(q *queue, c *hal.Command) error { return q.SubmitDispatch(c, false, false) })
		require.Len(t, general, len(commands))
		require.Equal(t, general, fast)
		require.Equal(t, generalBacklog, fastBacklog)
	})
}
