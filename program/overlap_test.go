package program_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/profile"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program"
	"github.com/gohal/gohal/semaphore"
)

const callers = 8

// pendingCall is a call on a goroutine of its own.
type pendingCall struct {
	cancel  context.CancelFunc
	ended   chan struct{}
	results program.Results
	err     error
}

func (s *session) start(call func(context.Context) (program.Results, error)) *pendingCall {
	ctx, cancel := context.WithCancel(s.ctx)
	c := &pendingCall{cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		c.results, c.err = call(ctx)
	}()
	s.Cleanup(cancel)
	return c
}

func (s *session) startCall(p *program.Program, name string, args ...program.Value) *pendingCall {
	return s.start(func(ctx context.Context) (program.Results, error) { return p.Call(ctx, name, args...) })
}

func (s *session) returns(c *pendingCall, want string) {
	s.Helper()
	<-c.ended
	require.NoError(s, c.err)
	s.holds(want, c.results...)
	require.NoError(s, c.results.Close())
}

func (s *session) cancels(c *pendingCall) {
	s.Helper()
	c.cancel()
	<-c.ended
	require.ErrorIs(s, c.err, context.Canceled)
}

func (s *session) eventually(what string, holds func() bool) {
	s.Helper()
	require.Eventually(s, holds, patience, time.Millisecond, what)
}

// streamsOf counts the open streams of a program.
func (s *session) streamsOf(name string) (count int) {
	for _, leak := range s.dev.Leaks() {
		if strings.Contains(fmt.Sprint(leak), `stream "`+name+".vmfb #") {
			count++
		}
	}
	return count
}

// awaitTick returns once the scheduler's clock has moved on. Its timer is that clock, and
// is also what frees the memory of work that nobody waits for.
func (s *session) awaitTick() {
	s.Helper()
	stream, err := s.dev.NewStream(device.Dedicated())
	require.NoError(s, err)
	s.closeLater(stream)
	before := s.footprint()
	b, err := s.dev.Allocate(s.ctx, 4, buffer.Params{})
	require.NoError(s, err)
	require.NoError(s, stream.Fill(s.ctx, b, command.Repeat(uint32(1))))
	require.NoError(s, b.Close())
	s.settlesAt(before)
}

// heldRequest is the arguments of held.mlir, whose kernel runs until it is released.
type heldRequest struct {
	args           []program.Value
	started, freed *int32
	want           string
}

func (r heldRequest) isRunning() bool { return atomic.LoadInt32(r.started) == 1 }
func (r heldRequest) release()        { atomic.StoreInt32(r.freed, 100) }

func (s *session) loadHeld() *program.Program {
	gain := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, 3), 5)
	return s.load("held", program.WithWeights("net", byteWeights{"gain": gain}))
}

func (s *session) heldRequest(id int) heldRequest {
	s.Helper()
	b, err := s.dev.Allocate(s.ctx, 8, buffer.Params{Type: hal.HostPinned})
	require.NoError(s, err)
	flags, err := buffer.NewTensor(b, hal.Int32, 2)
	require.NoError(s, err)
	s.closeLater(flags)
	mapping, err := b.Map()
	require.NoError(s, err)
	s.closeLater(mapping)
	words, err := buffer.View[int32](mapping)
	require.NoError(s, err)
	clear(words)
	r := heldRequest{
		args:    []program.Value{flags, s.tensor(fmt.Sprintf("2xi32=%d %d", id, -id))},
		started: &words[0], freed: &words[1],
		want: fmt.Sprintf("2xi32=%d %d", 3*id+1, -5*id+100),
	}
	s.Cleanup(r.release)
	return r
}

func TestKernelsOfEightCallsRunAtOnceAndOneIsCancelled(t *testing.T) {
	for _, uri := range []string{"local", "vgpu://gfx942"} {
		t.Run(uri, func(t *testing.T) {
			s := newSession(t, uri, device.WithHardwareQueues(callers+1)) // The test has a stream too.
			p := s.loadHeld()
			var requests [callers]heldRequest
			for i := range requests {
				requests[i] = s.heldRequest(i)
			}
			before := s.footprint()
			var calls [callers]*pendingCall
			for i, r := range requests {
				calls[i] = s.startCall(p, "main", r.args...)
			}
			for i, r := range requests {
				s.eventually(fmt.Sprint("the kernel of call ", i), r.isRunning)
			}

			// The kernel of the cancelled call runs on until all the others have returned.
			s.cancels(calls[0])
			for i := callers - 1; i > 0; i-- {
				requests[i].release()
				s.returns(calls[i], requests[i].want)
			}
			requests[0].release()
			s.settlesAt(before)
			assert.Equal(s, callers-1, s.streamsOf("held"), "only the calls that succeeded leave a stream for the next")
		})
	}
}

// There are more callers than hardware queues, and some of their streams last used the one that is stuck.
func TestCallsPassOneWhoseKernelIsStuck(t *testing.T) {
	onURIs(t, []string{"local", "vgpu://gfx942"}, func(s *session) {
		p, stuck := s.loadHeld(), s.heldRequest(99)
		round := func() {
			var requests [callers]heldRequest
			for i := range requests {
				requests[i] = s.heldRequest(i)
			}
			var calls [callers]*pendingCall
			for i, r := range requests {
				calls[i] = s.startCall(p, "main", r.args...)
			}
			s.eventually("a stream for each call", func() bool { return s.streamsOf("held") >= callers })
			for _, r := range requests {
				r.release()
			}
			for i, r := range requests {
				s.returns(calls[i], r.want)
			}
		}
		round()
		results, done := s.callAsync(p, nil, "main", stuck.args...)
		s.eventually("the stuck kernel", stuck.isRunning)
		s.awaitTick() // Queues that became busy within one tick count as equally busy.
		round()
		s.pending(done)
		stuck.release()
		require.NoError(s, done.Wait(s.ctx))
		s.holds(stuck.want, results...)
	})
}

// Each call has queued its work behind a fence, and blocks to read the loop's count.
func TestOneOfEightWaitingCallsIsCancelledAndDropsItsWork(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p, turns := s.load("loops"), s.tensor("i32=1")
		var inputs [callers]*buffer.Tensor
		for i := range inputs {
			inputs[i] = s.tensor(fmt.Sprintf("4xi32=%d 0 1 2", i))
		}
		before := s.footprint()
		never, gate := newFence(), newFence()
		var calls [callers]*pendingCall
		for i, x := range inputs {
			wait := gate
			if i == 0 {
				wait = never
			}
			calls[i] = s.start(func(ctx context.Context) (program.Results, error) {
				results, done, err := p.CallAsync(ctx, wait, "iterate", x, turns)
				return results, errors.Join(err, done.Wait(ctx))
			})
		}
		s.eventually("a stream for each call", func() bool { return s.streamsOf("loops") == callers })
		s.cancels(calls[0])
		require.NoError(s, gate.Signal())
		for i := 1; i < callers; i++ {
			s.returns(calls[i], fmt.Sprintf("4xi32=%d 1 6 11", 5*i+1))
		}
		s.settlesAt(before)
		_, err := never.Reached()
		assert.NoError(s, err, "the fence is the caller's")
	})
}

func TestAFailedCallDropsItsWork(t *testing.T) {
	onEachModel(t, func(s *session, p *program.Program) {
		x := s.tensor("3xf32=1 2 3")
		before := s.footprint()
		_, _, err := p.CallAsync(s.ctx, newFence(), "checked", x, statusBad)
		require.ErrorIs(s, err, hal.ErrInvalidArgument)
		s.settlesAt(before)
	})
}

// turnstile is weights, or a trace's output, that blocks until it is opened.
type turnstile struct {
	entered atomic.Int32
	open    chan struct{}
}

func newTurnstile() *turnstile { return &turnstile{open: make(chan struct{})} }

func (t *turnstile) Reader(string) (*io.SectionReader, error) {
	return io.NewSectionReader(t, 0, 12), nil
}

func (t *turnstile) ReadAt(p []byte, _ int64) (int, error) { return t.Write(p) }

func (t *turnstile) Write(p []byte) (int, error) {
	t.entered.Add(1)
	<-t.open
	return len(p), nil
}

func (t *turnstile) isEntered() bool { return t.entered.Load() > 0 }

// The function queues the reads of two weights.
func TestACancelledCallRunsNoMoreOfItsWork(t *testing.T) {
	onEachDevice(t, func(s *session) {
		w, x := newTurnstile(), s.tensor("8xi8=0 0 0 0 0 0 0 0")
		c := s.startCall(s.load("hal", program.WithWeights("net", w)), "gather", x)
		s.eventually("the first read", w.isEntered)
		s.cancels(c)
		close(w.open)
		require.NoError(s, x.Close())
		s.settlesAt(footprint{})
		assert.EqualValues(s, 1, w.entered.Load())
	})
}

func TestACallThatWaitsToTraceCanBeCancelled(t *testing.T) {
	s, out := newSession(t, "local"), newTurnstile()
	p, x := s.load("results", program.WithTraceOutput(out)), s.tensor("3xf32=1 2 3")
	first := s.startCall(p, "traced", x)
	s.eventually("the first trace", out.isEntered)
	ctx, cancel := context.WithTimeout(s.ctx, 5*moment)
	defer cancel()
	_, err := p.Call(ctx, "traced", x)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	close(out.open)
	s.returns(first, "3xf32=2 4 6")
}

// One of the calls holds the turn, and waits for the work before it. The others wait for the turn.
func TestCallsThatGiveUpWaitingForTheirTurnChangeNothing(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p, gate, x := s.load("state"), newFence(), s.tensor("3xf32=1 1 1")
		s.callAsync(p, gate, "observe", x)
		var calls [callers]*pendingCall
		for i := range calls {
			calls[i] = s.start(func(ctx context.Context) (program.Results, error) {
				ctx, cancel := context.WithTimeout(ctx, moment)
				defer cancel()
				return p.Call(ctx, "observe", x)
			})
		}
		for _, c := range calls {
			<-c.ended
			require.ErrorIs(s, c.err, context.DeadlineExceeded)
		}
		next := s.startCall(p, "observe", x)
		require.NoError(s, gate.Signal())
		s.returns(next, "3xf32=2 3 4")
		s.play(p, step{function: "state", want: "3xf32=3 4 5, 3xf32=1 5 1"})
	})
}

func TestACancelledCallLeavesTheStateWhole(t *testing.T) {
	onURIs(t, []string{"local", "vgpu://gfx942"}, func(s *session) {
		p, first, second := s.load("held_state"), s.heldRequest(1), s.heldRequest(2)
		c := s.startCall(p, "main", first.args...)
		s.eventually("the kernel", first.isRunning)
		s.cancels(c)
		first.release()
		second.release()
		// The total starts at 10 20, and each call adds x and the flags 1 100.
		s.holds("2xi32=15 217", s.call(p, "main", second.args...)...)

		ctx, cancel := context.WithTimeout(s.ctx, moment)
		defer cancel()
		_, err := p.Call(ctx, "spin")
		require.ErrorIs(s, err, context.DeadlineExceeded)
		s.play(p, step{function: "history", want: "3x2xi32=2 99 3 98 0 0"})
	})
}

func TestAProgramClosesOnceItsCancelledCallHasEnded(t *testing.T) {
	onURIs(t, []string{"local", "vgpu://gfx942"}, func(s *session) {
		r := s.heldRequest(1)
		before := s.footprint()
		p := s.load("held_state")
		c := s.startCall(p, "main", r.args...)
		s.eventually("the kernel", r.isRunning)
		s.cancels(c)
		require.NoError(s, p.Close())
		r.release()
		s.settlesAt(before)
	})
}

func TestTheFenceOfAChainOfCallsStaysShort(t *testing.T) {
	const calls, fewPoints = 200, 10
	for function, text := range map[string]string{"observe": "3xf32=1 1 1", "state": ""} { // The second issues no work.
		s := newSession(t, "local")
		p, args := s.load("state"), s.values(text)
		var gates, done semaphore.Fence
		for range calls {
			gate := newFence()
			gates = append(gates, gate...)
			_, done = s.callAsync(p, gate, function, args...)
			assert.LessOrEqual(t, len(done), fewPoints, function)
		}
		require.NoError(t, gates[1:].Signal())
		s.pending(done)
		require.NoError(t, gates[:1].Signal())
		require.NoError(t, done.Wait(s.ctx))
	}
}

func TestAProfileNamesTheStreamsOfCalls(t *testing.T) {
	s := newSession(t, "vgpu://gfx942")
	p, args := s.load("scale"), s.values(scaleWorks.args)
	require.NoError(t, s.dev.StartProfile())
	s.call(p, "main", args...)
	gathered, err := s.dev.StopProfile(s.ctx)
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(gathered.Events, func(e profile.Event) bool { return e.Stream == "scale.vmfb #1" }), gathered.Events)
}
