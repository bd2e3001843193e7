package program_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/program"
)

// callFloats calls a function of one vector, on any goroutine.
func (s *session) callFloats(p *program.Program, name string, x ...float32) (y []float32, err error) {
	arg, err := device.UploadTensor(s.ctx, s.dev, x, len(x))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, arg.Close()) }()
	results, err := p.Call(s.ctx, name, arg)
	if err != nil {
		return nil, err
	}
	y, err = device.Download[float32](s.ctx, s.dev, results.Tensor(0).Buffer())
	return y, errors.Join(err, results.Close())
}

func TestGoroutinesShareOneCopyOfTheWeights(t *testing.T) {
	onEachDevice(t, func(s *session) {
		const goroutines, calls = 24, 10
		p := s.load("affine", program.WithWeights("net", s.archive()))
		loaded := s.footprint()
		var group sync.WaitGroup
		for g := range goroutines {
			group.Go(func() {
				for i := range calls {
					y, err := s.callFloats(p, "main", float32(g), float32(i), 1)
					assert.NoError(s, err)
					assert.Equal(s, []float32{float32(2*g) + 0.5, float32(2*i) + 0.5, 2.5}, y)
				}
			})
		}
		group.Wait()
		s.settlesAt(loaded)
		// A call has an argument and a result of 12 bytes, and those of the last may linger.
		assert.LessOrEqual(s, s.peak(), loaded.bytes+goroutines*2*2*12)
	})
}

func TestConcurrentCallsDoNotLoseState(t *testing.T) {
	onEachDevice(t, func(s *session) {
		const goroutines, calls = 8, 10
		p := s.load("state")
		var group sync.WaitGroup
		for range goroutines {
			group.Go(func() {
				for range calls {
					_, err := s.callFloats(p, "observe", 1, 2, 3)
					assert.NoError(s, err)
				}
			})
		}
		group.Wait()
		s.play(p, step{function: "state", want: "3xf32=81 162 243, 3xf32=1 5 3"})
	})
}

func TestCallsAfterClose(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p, args := s.load("scale"), s.values(scaleWorks.args)
		require.NoError(s, p.Close())
		require.NoError(s, p.Close())
		_, err := p.Call(s.ctx, "main", args...)
		assert.ErrorIs(s, err, hal.ErrClosed)
		_, _, err = p.CallAsync(s.ctx, nil, "main", args...)
		assert.ErrorIs(s, err, hal.ErrClosed)
	})
}

func TestCloseDuringCalls(t *testing.T) {
	onEachDevice(t, func(s *session) {
		const goroutines = 8
		p := s.load("affine", program.WithWeights("net", s.archive()))
		var running, group sync.WaitGroup
		running.Add(goroutines)
		for range goroutines {
			started := sync.OnceFunc(running.Done)
			group.Go(func() {
				for {
					y, err := s.callFloats(p, "main", 1, 2, 3)
					if started(); err != nil {
						assert.ErrorIs(s, err, hal.ErrClosed)
						return
					}
					assert.Equal(s, []float32{2.5, 4.5, 6.5}, y)
				}
			})
		}
		running.Wait()
		assert.NoError(s, p.Close())
		group.Wait()
	})
}

func TestClosingTheDeviceFirst(t *testing.T) {
	for _, uri := range []string{"local", "vgpu://gfx942"} {
		s := newSession(t, uri)
		p, args := s.load("scale"), s.values(scaleWorks.args)
		s.call(p, "main", args...)
		require.NoError(t, s.dev.Close())
		_, err := p.Call(s.ctx, "main", args...)
		assert.ErrorIs(t, err, hal.ErrClosed)
	}
}

// usage is what a soak must leave flat.
type usage struct {
	heap                uint64
	goroutines, objects int
	reserved            int64
}

func (s *session) usage() usage {
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&memory)
	stats := s.dev.MemoryStats()
	return usage{memory.HeapAlloc, runtime.NumGoroutine(), len(s.dev.Leaks()), stats.GPUs[0].Reserved + stats.Host.Reserved}
}

func TestManyCallsLeaveMemoryFlat(t *testing.T) {
	calls := 1500
	if testenv.Race {
		calls = 120
	} else if testenv.Full() {
		calls = 100_000
	}
	for _, troubled := range []bool{false, true} {
		t.Run(fmt.Sprint("troubled=", troubled), func(t *testing.T) {
			onURIs(t, []string{"local", "vgpu://gfx942"}, func(s *session) {
				s.ctx = s.Context() // It may outlast anyone's patience.
				k := soak{s, s.load("results"), s.load("scale"), s.load("hal"), s.values("3xf32=1 2 3, " + scaleWorks.args), troubled}
				idle := s.footprint()
				// A queue's table of its argument ring grows until the ring has gone round once.
				k.run(calls)
				s.settlesAt(idle)
				before := s.usage()
				k.run(calls)
				s.settlesAt(idle)
				after := s.usage()
				s.Logf("%d calls: before %+v, after %+v", calls, before, after)

				// The slack is for caches and for streams that are still closing.
				assert.Less(s, after.heap, before.heap+128<<10)
				assert.LessOrEqual(s, after.goroutines, before.goroutines+4)
				assert.LessOrEqual(s, after.objects, before.objects+4)
				assert.LessOrEqual(s, after.reserved, before.reserved)
				s.play(k.static, checkedWorks)
			})
		})
	}
}

// soak makes calls of every sort.
type soak struct {
	*session
	static, dynamic, stalling *program.Program
	// args holds the tensor of static, and then those of dynamic.
	args []program.Value
	// troubled makes one call in ten go wrong.
	troubled bool
}

func (k soak) run(calls int) {
	for i := range calls {
		if k.troubled && i%10 == 9 {
			k.goWrong(i / 10)
			continue
		}
		results, err := k.succeed(i)
		require.NoError(k, errors.Join(err, results.Close()))
	}
}

func (k soak) succeed(turn int) (program.Results, error) {
	switch turn % 3 {
	case 0:
		return k.static.Call(k.ctx, "checked", k.args[0], statusOK)
	case 1:
		return k.dynamic.Call(k.ctx, "main", k.args[1:]...)
	}
	results, done, err := k.static.CallAsync(k.ctx, nil, "checked", k.args[0], statusOK)
	return results, errors.Join(err, done.Wait(k.ctx))
}

func (k soak) goWrong(turn int) {
	switch turn % 4 {
	case 0:
		_, err := k.dynamic.Call(k.ctx, "main", k.args[1], k.args[0])
		require.ErrorIs(k, err, hal.ErrInvalidArgument)
	case 1:
		_, err := k.static.Call(k.ctx, "checked", k.args[0], statusBad)
		require.ErrorIs(k, err, hal.ErrInvalidArgument)
	case 2:
		gate := newFence()
		results, done, err := k.static.CallAsync(k.ctx, gate, "checked", k.args[0], statusOK)
		gate.Fail(errBroken)
		require.NoError(k, errors.Join(err, results.Close()))
		require.ErrorIs(k, done.Wait(k.ctx), errBroken)
	case 3:
		ctx, cancel := context.WithTimeout(k.ctx, moment/50)
		defer cancel()
		_, err := k.stalling.Call(ctx, "stall", k.args[0])
		require.ErrorIs(k, err, context.DeadlineExceeded)
	}
}
