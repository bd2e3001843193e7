package executable_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/semaphore"
)

// What each workgroup of the kernel "scratch" asks for.
const scratchBytes, scratchAlign = 384, 128

// assertApart checks the addresses that the kernel "scratch" reported.
func (r *tritonRig) assertApart(reports ...*buffer.Tensor) {
	r.Helper()
	var addresses []uint64
	for _, report := range reports {
		addresses = append(addresses, read[uint64](r, report)...)
	}
	slices.Sort(addresses)
	var end uint64 = 1
	for _, address := range addresses {
		require.Zero(r, address%scratchAlign)
		require.GreaterOrEqual(r, address, end)
		end = address + scratchBytes
	}
}

// gate holds up the stream's later work until it is called, so that all of that is in flight at once.
func (r *tritonRig) gate() (open func()) {
	s := semaphore.New(0)
	require.NoError(r, r.stream.Wait(r.Context(), s.At(1)))
	return func() { require.NoError(r, s.Signal(1)) }
}

func TestTritonLaunchesHaveTheirOwnScratch(t *testing.T) {
	onTriton(t, tritonFiles, checkScratchOfLaunches)
}

func checkScratchOfLaunches(r *tritonRig) {
	f, a, b, c := r.function("scratch"), r.tensor(hal.Uint64, 5), r.tensor(hal.Uint64, 300), r.tensor(hal.Uint64, 1)
	open := r.gate()
	require.NoError(r, r.stream.Dispatch(r.Context(), f, command.Groups(5), command.Tensor(a)))
	require.NoError(r, r.stream.Dispatch(r.Context(), f, command.Groups(0), command.Tensor(a)))
	require.NoError(r, r.stream.Dispatch(r.Context(), f, command.Groups(300), command.Tensor(b)))
	done := semaphore.New(0).At(1)
	queue := keep(r.T, rig.Must(r.dev.NewQueue())(r))
	require.NoError(r, queue.Dispatch(r.Context(), device.Order{Signal: semaphore.Fence{done}}, f, command.Groups(1), command.Tensor(c)))
	require.NoError(r, done.Wait(r.Context()))
	open()
	r.assertApart(a, b, c)
}

func TestTritonScratchOfAListIsNewForEachExecution(t *testing.T) {
	onTriton(t, tritonFiles, func(r *tritonRig) {
		f := r.function("scratch")
		// Two launches that may overlap, and one after them.
		list := keep(r.T, rig.Must(r.dev.Record(command.Options{}, func(recorder *command.Recorder) error {
			for i, groups := range []int{3, 5, 2} {
				if i == 2 {
					require.NoError(r, recorder.Barrier(r.Context()))
				}
				slot := rig.Must(recorder.Slot(8 * int64(groups)))(r)
				require.NoError(r, recorder.Dispatch(r.Context(), f, command.Groups(groups), command.Buffer(slot)))
			}
			return nil
		}))(r))
		var overlapping []*buffer.Tensor
		last, open := r.tensor(hal.Uint64, 2), r.gate()
		for range 2 {
			a, b := r.tensor(hal.Uint64, 3), r.tensor(hal.Uint64, 5)
			require.NoError(r, r.stream.Execute(r.Context(), list, a.Buffer(), b.Buffer(), last.Buffer()))
			overlapping = append(overlapping, a, b)
		}
		open()
		r.assertApart(overlapping...)
		assert.Equal(r, read[uint64](r, overlapping[2])[:2], read[uint64](r, last), "after a barrier the memory is used again")
	})
}

func TestTritonScratchIsFreedWhenItsLaunchEnds(t *testing.T) {
	r := newTritonRig(t, "vgpu://gfx942", tritonFiles)
	f, y := r.function("scratch"), r.tensor(hal.Uint64, 1)
	list := keep(t, rig.Must(r.dev.Record(command.Options{}, func(recorder *command.Recorder) error {
		return recorder.Dispatch(t.Context(), f, command.Groups(1), command.Tensor(y))
	}))(t))
	addresses := make(map[uint64]bool)
	for range 10 {
		require.NoError(t, r.stream.Dispatch(t.Context(), f, command.Groups(1), command.Tensor(y)))
		addresses[read[uint64](r, y)[0]] = true
		require.NoError(t, r.stream.Execute(t.Context(), list))
		addresses[read[uint64](r, y)[0]] = true
	}
	assert.Len(t, addresses, 1)
}

func TestTritonScratchThatCannotBeHadIsAnError(t *testing.T) {
	r := newTritonRig(t, "vgpu://gfx942", tritonFiles)
	f, y := r.function("scratch"), r.tensor(hal.Uint64, 3)
	for _, grid := range []command.Grid{command.Groups(1<<20, 1<<12), command.Groups(1<<20, math.MaxUint16, math.MaxUint16)} {
		err := r.stream.Dispatch(t.Context(), f, grid, command.Tensor(y))
		assert.ErrorIs(t, err, hal.ErrOutOfMemory)
		assert.ErrorContains(t, err, "scratch memory")
	}
	list := keep(t, rig.Must(r.dev.Record(command.Options{}, func(recorder *command.Recorder) error {
		return recorder.Dispatch(t.Context(), f, command.Groups(1<<20, 1<<12), command.Tensor(y))
	}))(t))
	assert.ErrorIs(t, r.stream.Execute(t.Context(), list), hal.ErrOutOfMemory)
	assert.ErrorIs(t, r.stream.Dispatch(t.Context(), f, command.GroupsFrom(y.Buffer()), command.Tensor(y)), hal.ErrUnsupported)

	require.NoError(t, r.stream.Dispatch(t.Context(), f, command.Groups(3), command.Tensor(y)))
	r.assertApart(y)
}
