package local

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

var countVisits = Kernel("visit", func(wg *hal.Workgroup) {
	Slice[uint32](wg, 0)[wg.ID[0]+wg.Count[0]*(wg.ID[1]+wg.Count[1]*wg.ID[2])] += Value[uint32](wg, 1)
}, BufferParam[uint32]("visits"), ValueParam[uint32]("step"))

func TestEachWorkgroupRunsOnce(t *testing.T) {
	r := newWideRig(t)
	for _, groups := range [][3]uint32{{1, 1, 1}, {5, 1, 1}, {1, 1, 700}, {13, 17, 19}} {
		n := int(groups[0] * groups[1] * groups[2])
		visits := r.allocate(4 * int64(n))
		require.NoError(t, r.run(r.dispatch(countVisits, groups, whole(visits), uint32(3))))
		assert.Equal(t, slices.Repeat([]uint32{3}, n), view[uint32](visits.Bytes()))
	}
}

func TestRunGroupsTakesRangesAndMayFail(t *testing.T) {
	r, cause := newWideRig(t), errors.New("bad tile")
	visits := make([]uint32, 13*17*19)
	k := hal.GoKernel{Name: "ranges", Run: func(*hal.Workgroup) { t.Error("Run was called") }, RunGroups: func(wg *hal.Workgroup, n int) error {
		for i := range uint32(n) {
			visits[i+wg.ID[0]+13*(wg.ID[1]+17*wg.ID[2])]++
		}
		return nil
	}}
	require.NoError(t, r.run(r.dispatch(k, [3]uint32{13, 17, 19})))
	assert.Equal(t, slices.Repeat([]uint32{1}, len(visits)), visits)

	k.RunGroups = func(_ *hal.Workgroup, n int) error {
		assert.LessOrEqual(t, n, maxBatch)
		return cause
	}
	err := r.run(r.dispatch(k, limits.Groups), afterBarrier(r.call(func() { t.Error("it ran after a failure") })))
	assert.ErrorIs(t, err, cause)
	assert.EqualError(t, err, `kernel "ranges": bad tile`)
	assert.NoError(t, r.run(r.call(func() {})))
}

func TestAllWorkersRunAtOnce(t *testing.T) {
	r := newWideRig(t)
	var arrived sync.WaitGroup
	meet := Kernel("meet", func(wg *hal.Workgroup) {
		Shared[uint32](wg)[0] = wg.ID[0]
		arrived.Done()
		arrived.Wait()
		assert.Equal(t, wg.ID[0], Shared[uint32](wg)[0], "shared memory is the workgroup's own")
	})
	meet.SharedBytes = 4

	arrived.Add(4)
	require.NoError(t, r.run(r.dispatch(meet, [3]uint32{4, 1, 1})))
	arrived.Add(4)
	require.NoError(t, r.run(slices.Repeat([]hal.Command{r.dispatch(meet, oneGroup)}, 4)...))
}

func TestKernelSeesItsLaunchAndPointers(t *testing.T) {
	r := newRig(t)
	b, host := r.allocate(64), []byte("pinned")
	copy(b.Bytes()[56:], "abcdefgh")
	pinned, err := r.device.(hal.HostImporter).PinHost(host, 0)
	require.NoError(t, err)
	inner, err := r.device.(hal.HostImporter).PinHost(b.Bytes()[56:58], 0)
	require.NoError(t, err)

	k := Kernel("k", func(wg *hal.Workgroup) {
		assert.Equal(t, [][]byte{[]byte("bc"), []byte("fgh"), []byte("nned"), nil, {}, []byte("ab")}, wg.Args)
		assert.Equal(t, 2, cap(wg.Args[0]), "a kernel cannot reslice past its binding")
		assert.Nil(t, Slice[float32](wg, 3))
		assert.Equal(t, [][3]uint32{{2, 3, 4}, {5, 6, 7}}, [][3]uint32{wg.Size, wg.Offset})
		wg.Args[2][0] = 'L'
	}, slices.Repeat([]hal.Param{BufferParam[byte]("p")}, 6)...)
	c := r.dispatch(k, oneGroup, part(b, 57, 2), b.Address()+61, pinned.Address()+2, uint64(0), part(b, 64, 0), whole(inner))
	c.Launch.Size, c.Launch.Offset = [3]uint32{2, 3, 4}, [3]uint32{5, 6, 7}
	require.NoError(t, r.run(c))
	assert.Equal(t, "piLned", string(host))

	require.NoError(t, pinned.Close())
	err = r.run(c)
	assert.ErrorIs(t, err, hal.ErrNotFound)
	assert.ErrorContains(t, err, `kernel "k": argument 2: address 0x`)
}

func TestSharedParamsDivideSharedMemory(t *testing.T) {
	r := newRig(t)
	k := Kernel("k", func(wg *hal.Workgroup) {
		for i := range wg.Shared {
			wg.Shared[i] = byte(i)
		}
		assert.Equal(t, [][]byte{{7, 8, 9}, {4, 5, 6}}, wg.Args)
	}, SharedParam[byte]("late"), SharedParam[byte]("early"))
	k.SharedBytes = 4
	c := r.dispatch(k, oneGroup, uint32(7), uint32(4))
	c.Launch.SharedBytes = 6
	require.NoError(t, r.run(c))
	c.Launch.SharedBytes = 2
	assert.ErrorIs(t, r.run(c), hal.ErrOutOfRange)
}

func TestIndirectCountsAreReadAfterTheBarrier(t *testing.T) {
	r := newWideRig(t)
	counts := r.allocate(12)
	var calls atomic.Int32
	c := afterBarrier(r.dispatch(Kernel("k", func(*hal.Workgroup) { calls.Add(1) }), oneGroup))
	c.Launch.Indirect, c.Launch.Size = whole(counts), [3]uint32{4, 1, 1}
	run := func(groups ...uint32) error {
		return r.run(r.call(func() { copy(view[uint32](counts.Bytes()), groups) }), c)
	}
	require.NoError(t, run(2, 3, 4))
	require.NoError(t, run(math.MaxUint32, 0, 1))
	assert.ErrorIs(t, run(1, 1<<16, 1), hal.ErrOutOfRange)
	assert.ErrorIs(t, run(1<<30, 1, 1), hal.ErrOutOfRange)
	assert.EqualValues(t, 24, calls.Load())
}

func TestCrashFailsOnlyItsSubmission(t *testing.T) {
	cause := errors.New("bad tile")
	for _, crash := range []struct {
		do    func(*hal.Workgroup)
		text  string
		wraps error
	}{
		{func(*hal.Workgroup) { panic(cause) }, "panicked: bad tile", cause},
		{func(*hal.Workgroup) { panic(42) }, "panicked: 42", nil},
		{func(*hal.Workgroup) { runtime.Goexit() }, "called runtime.Goexit", nil},
		{func(wg *hal.Workgroup) { wg.Args[0][8]++ }, "panicked: runtime error: index out of range", nil},
		{func(wg *hal.Workgroup) { Value[uint32](wg, 0) }, "panicked: invalid argument: argument 0 has 8 bytes", hal.ErrInvalidArgument},
		{func(wg *hal.Workgroup) { Slice[uint32](wg, 0) }, "panicked: invalid argument: the memory at", hal.ErrInvalidArgument},
	} {
		r := newWideRig(t)
		k := Kernel("tiles", func(wg *hal.Workgroup) {
			if wg.ID == [3]uint32{7, 20, 1} {
				crash.do(wg)
			}
		}, BufferParam[byte]("odd"))
		later := 0
		count := afterBarrier(r.call(func() { later++ }))

		err := r.run(r.dispatch(k, [3]uint32{30, 30, 2}, part(r.allocate(9), 1, 8)), count)
		assert.ErrorContains(t, err, `kernel "tiles", workgroup [7 20 1], `+crash.text)
		assert.ErrorContains(t, err, "dispatch_test.go")
		if crash.wraps != nil {
			assert.ErrorIs(t, err, crash.wraps)
		}
		assert.Zero(t, later)
		assert.NoError(t, r.run(count))
		assert.Equal(t, 1, later)
	}
}

func TestCrashOfEveryWorkerEndsAHugeGrid(t *testing.T) {
	r := newWideRig(t)
	var arrived sync.WaitGroup
	arrived.Add(4)
	k := Kernel("k", func(*hal.Workgroup) {
		arrived.Done()
		arrived.Wait()
		runtime.Goexit()
	})
	var crash *KernelError
	require.ErrorAs(t, r.run(r.dispatch(k, limits.Groups)), &crash)
	assert.Nil(t, crash.Value)
}
