package local

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

// rig plays the front: it drives one queue of a device through the contract.
type rig struct {
	tb      testing.TB
	device  hal.Device
	queue   hal.Queue
	signals uint64
}

func newRig(tb testing.TB) *rig {
	tb.Helper()
	d, err := New().Open(tb.Context(), hal.URI{Driver: "local"})
	require.NoError(tb, err)
	return rigOn(tb, d)
}

// newWideRig has four workers, however many cores there are.
func newWideRig(tb testing.TB) *rig {
	tb.Helper()
	return rigOn(tb, &device{memory: memory{heap: new(heap)}, cpu: hal.GPUInfo{ComputeUnits: 4}})
}

func rigOn(tb testing.TB, d hal.Device) *rig {
	tb.Helper()
	q, err := d.NewQueue(hal.QueueConfig{})
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, q.Close()) })
	return &rig{tb: tb, device: d, queue: q}
}

func (r *rig) allocate(size int64) hal.Buffer {
	b, err := r.device.Allocate(hal.Allocation{Size: size, Type: hal.HostPinned})
	require.NoError(r.tb, err)
	return b
}

func part(b hal.Buffer, offset, length int64) hal.Range {
	return hal.Range{Buffer: b, Address: b.Address() + uint64(offset), Offset: offset, Length: length}
}

func whole(b hal.Buffer) hal.Range { return part(b, 0, b.Size()) }

// dispatch loads k. An argument is a binding, or fixed-size data for the block.
func (r *rig) dispatch(k hal.GoKernel, groups [3]uint32, args ...any) hal.Command {
	exe, err := r.device.Load(r.tb.Context(), hal.Source{Kernels: []hal.GoKernel{k}})
	require.NoError(r.tb, err)
	f, err := exe.Function(k.Name)
	require.NoError(r.tb, err)
	c := hal.Command{
		Op: hal.OpDispatch, Function: f, Data: make([]byte, f.Info().ArgumentBytes),
		Launch: hal.Launch{Groups: groups, Size: [3]uint32{1, 1, 1}, Dimensions: 3},
	}
	for i, arg := range args {
		if binding, ok := arg.(hal.Range); ok {
			c.Bindings = append(c.Bindings, hal.Binding{Param: i, Range: binding})
			continue
		}
		_, err := binary.Encode(c.Data[f.Info().Params[i].Offset:], binary.LittleEndian, arg)
		require.NoError(r.tb, err)
	}
	return c
}

var oneGroup = [3]uint32{1, 1, 1}

// call returns a command that calls f once.
func (r *rig) call(f func()) hal.Command {
	return r.dispatch(Kernel("call", func(*hal.Workgroup) { f() }), oneGroup)
}

func afterBarrier(c hal.Command) hal.Command {
	c.Barrier = true
	return c
}

func (r *rig) record(commands ...hal.Command) hal.CommandBuffer {
	cb, err := r.device.NewCommandBuffer(0, commands)
	require.NoError(r.tb, err)
	return cb
}

func (r *rig) submit(s *hal.Submission) {
	s.Signal = true
	if err := r.queue.Submit(s); err != nil {
		r.tb.Fatal(err)
	}
	r.signals++
}

// wait returns the result of the last submission.
func (r *rig) wait() error {
	if err := r.queue.Semaphore().Wait(r.tb.Context(), r.signals); err != nil {
		r.tb.Fatal(err)
	}
	return r.queue.(hal.IsolatingQueue).Result(r.signals)
}

func (r *rig) run(commands ...hal.Command) error {
	if len(commands) == 1 {
		r.submit(&hal.Submission{Command: &commands[0]})
	} else {
		r.submit(&hal.Submission{CommandBuffer: r.record(commands...)})
	}
	return r.wait()
}
