package sched_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/timeline"
)

const everyCapability = hal.CapDeviceWaits | hal.CapIndirectDispatch | hal.CapGridOffset | hal.CapTimestamps

// A stream builds all its operations in one Op, so a field that Reset forgets would
// silently send every later dispatch down the general path.
func TestAPlainDispatchTakesTheFastPathAfterAnyOtherOperation(t *testing.T) {
	withRig(t, fakedriver.Config{Capabilities: everyCapability}, func(t *testing.T, r *rig) {
		b, indirect := r.buffer(), r.barrier()
		grid := encode.NewIndirectGrid(b)
		require.NoError(t, indirect.Dispatch(r.kernel, &grid, arguments(1, b)))
		list, closeList := r.execute(1, b, hal.MaxCommands+1)
		alloca, _ := r.alloca(nil)
		defer closeList()
		for i, op := range []*sched.Op{indirect, r.fill(1, b), r.dealloca(r.buffer()), alloca, list} {
			r.signal(0, op, r.signal(1, r.barrier()))
			require.Equal(t, i, r.driver[0].FastCalls())

			plain := *op
			plain.Reset()
			grid := encode.NewGrid([]int{2, 3}).WithOffset([]int{1}).WithShared(8)
			require.NoError(t, plain.Dispatch(r.kernel, &grid, arguments(2, b)))
			r.submit(0, &plain)
			assert.Equal(t, i+1, r.driver[0].FastCalls(), "after %s", op.Name())
		}
	})
}

func TestTheFastPathRefusesMemoryOfAnotherGPU(t *testing.T) {
	withRig(t, fakedriver.Config{GPUs: 2}, func(t *testing.T, r *rig) {
		m, err := r.allocator.Allocate(r.ctx, hal.Allocation{Size: bufferBytes, GPU: 1}, "", core.Owned)
		require.NoError(t, err)
		assert.ErrorIs(t, r.queues[0].Submit(r.dispatch(1, &m.Whole)), hal.ErrMemoryType)
	})
}

// action is one step of a random program.
type action struct {
	Kind           string
	Queue, Buffer  int
	Groups, Repeat int
	Waits, Signals bool
}

var anyAction = rapid.Custom(func(t *rapid.T) action {
	return action{
		Kind: rapid.SampledFrom([]string{
			"dispatch", "dispatch", "close", "alloca", "dealloca", "step", "fill", "indirect", "barrier", "load", "timer", "profile",
		}).Draw(t, "kind"),
		Queue: rapid.IntRange(0, 1).Draw(t, "queue"), Buffer: rapid.IntRange(0, 2).Draw(t, "buffer"),
		Groups: rapid.SampledFrom([]int{1, 7, 0}).Draw(t, "groups"),
		Repeat: rapid.SampledFrom([]int{1, 1, 1, 1, 2, 2, 3, maxBatchSize - 2}).Draw(t, "repeat"),
		Waits:  rapid.IntRange(0, 7).Draw(t, "waits if 7") == 7, Signals: rapid.IntRange(0, 7).Draw(t, "signals if 7") == 7,
	}
})

// player runs a program.
type player struct {
	*rig
	buffers [3]*core.Buffer
	latest  timeline.Point
	count   uint32
}

// operation returns what an action submits, or performs it and returns nil.
func (p *player) operation(a action) (op *sched.Op) {
	slot := &p.buffers[a.Buffer]
	b := *slot
	p.count++
	switch a.Kind {
	case "dispatch", "indirect":
		grid := encode.NewGrid([]int{a.Groups, 2}).WithOffset([]int{a.Buffer}).WithShared(a.Groups)
		if a.Kind == "indirect" {
			grid = encode.NewIndirectGrid(b)
		}
		op = p.barrier()
		require.NoError(p.t, op.Dispatch(p.kernel, &grid, arguments(p.count, b)))
	case "fill":
		op = p.fill(p.count, b)
	case "barrier":
		op = p.barrier()
	case "alloca":
		require.NoError(p.t, b.Close())
		op, *slot = p.alloca(nil)
	case "dealloca":
		op, *slot = p.dealloca(b), p.buffer()
	case "close":
		require.NoError(p.t, b.Close())
		*slot = p.buffer()
	case "load":
		require.NoError(p.t, p.kernel.Executable.Close())
		p.kernel = p.load(fmt.Sprint("kernel ", p.count))
	case "step":
		p.step(a.Queue)
		p.queues[a.Queue].Poll()
	case "timer":
		p.sleep(flushPeriod)
	case "profile":
		ended, cancel := context.WithCancel(p.ctx)
		cancel()
		if _, err := p.scheduler.StopProfile(ended); errors.Is(err, hal.ErrState) {
			require.NoError(p.t, p.scheduler.StartProfile())
		}
	}
	return op
}

// play returns all that the driver sees of a program: after each action how much memory
// is allocated, and at the end each queue's submissions and the kernels that a fault names.
func play(t *rapid.T, config fakedriver.Config, program []action) (trace []string, fastCalls int) {
	p := &player{rig: newRig(t, config), latest: timeline.Point{Timeline: new(timeline.Timeline)}}
	defer p.close()
	for i := range p.buffers {
		p.buffers[i] = p.buffer()
	}
	for _, a := range program {
		if a.Kind != "dispatch" && a.Kind != "step" {
			a.Repeat = 1
		}
		for range a.Repeat {
			op := p.operation(a)
			if op == nil {
				continue
			}
			if a.Waits {
				op.Waits = append(op.Waits, p.latest)
			}
			if a.Signals {
				p.latest = newPoint()
				op.Signals = append(op.Signals, p.latest)
			}
			p.submit(a.Queue, op)
		}
		trace = append(trace, fmt.Sprintf("%+v leaves %d buffers", a, p.fake.OpenBuffers()))
	}
	for i, q := range p.driver {
		fastCalls += q.FastCalls()
		for _, s := range q.Submitted() {
			trace = append(trace, fmt.Sprint("queue ", i, describe(s)))
		}
	}
	p.fake.Lose(0)
	p.queues[0].Poll()
	return append(trace, p.scheduler.Err().Error()), fastCalls
}

// describe writes a submission with addresses in place of the device's own objects.
func describe(s fakedriver.Submission) string {
	text := fmt.Sprint(s.Waits, s.Signal, s.Timed)
	for _, c := range s.Commands {
		c.Launch.Indirect.Buffer = nil
		if c.Op == hal.OpDispatch {
			c.Data = c.Data[8:] // The binding has the address.
		}
		text += fmt.Sprintf(" %v %x %x %x %v", c.Op, c.Target.Address, c.Pattern, c.Data, c.Launch)
		for _, binding := range c.Bindings {
			text += fmt.Sprint(c.Function.Info().Name, binding.Param, binding.Range.Address)
		}
	}
	return text
}

func TestBothPathsSubmitTheSameWork(t *testing.T) {
	fastCalls := 0
	rapid.Check(t, func(t *rapid.T) {
		program := rapid.SliceOfN(anyAction, 10, 60).Draw(t, "program")
		rapid.SyncTest(t, func(t *rapid.T) {
			general, calls := play(t, fakedriver.Config{Capabilities: everyCapability, NoFastPath: true}, program)
			require.Zero(t, calls)
			fast, calls := play(t, fakedriver.Config{Capabilities: everyCapability}, program)
			require.Equal(t, general, fast)
			fastCalls += calls
		})
	})
	assert.Greater(t, fastCalls, 1000, "too few dispatches took the fast path")
}
