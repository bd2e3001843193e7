package device_test

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/semaphore"
)

// gatedFile is a file whose reads wait for a point.
type gatedFile struct{ gate semaphore.Point }

func (f gatedFile) ReadAt(p []byte, _ int64) (int, error) {
	return len(p), f.gate.Wait(context.Background())
}

// obstacles are the ways to park a stream until a point is reached.
var obstacles = map[string]func(*fake, *device.Stream, semaphore.Point) error{
	"a wait":      func(f *fake, s *device.Stream, gate semaphore.Point) error { return s.Wait(f.ctx, gate) },
	"a host call": func(f *fake, s *device.Stream, gate semaphore.Point) error { return s.Call(f.ctx, gate.Wait) },
	"a file": func(f *fake, s *device.Stream, gate semaphore.Point) error {
		return s.ReadFile(f.ctx, f.allocate(4, buffer.Params{Type: hal.HostPinned}), gatedFile{gate}, 0)
	},
}

// parkedStream returns a stream that waits until open is called.
func (f *fake) parkedStream(options ...device.QueueOption) (s *device.Stream, open func()) {
	s, gate := f.stream(options...), semaphore.New(0)
	f.ok(s.Wait(f.ctx, gate.At(1)))
	return s, func() { f.ok(gate.Signal(1)) }
}

// number submits a dispatch for each letter, with that as its value.
func (f *fake) number(s *device.Stream, letters string) {
	for _, letter := range letters {
		f.ok(s.Dispatch(f.ctx, f.kernel, command.Groups(1), command.Value(letter), command.Buffer(f.word)))
	}
}

// trace has the letter of each dispatch that the first queue was given, and "!" for each signal.
func (f *fake) trace() string {
	var text strings.Builder
	for _, s := range f.queue(0).Submitted() {
		if len(s.Commands) > 0 && s.Commands[0].Op == hal.OpDispatch {
			text.WriteRune(rune(binary.LittleEndian.Uint32(s.Commands[0].Data[8:])))
		}
		if s.Signal {
			text.WriteByte('!')
		}
	}
	return text.String()
}

func TestParkedWorkSignalsOnlyAtMarksAndAtItsEnd(t *testing.T) {
	for name, park := range obstacles {
		t.Run(name, func(t *testing.T) {
			onFake(t, fakedriver.Config{}, func(t *testing.T, f *fake) {
				s, gate := f.stream(), semaphore.New(0)
				f.ok(park(f, s, gate.At(1)))
				f.number(s, "abcde")
				first := f.mark(s)
				f.number(s, "f")
				f.ok(s.Fill(f.ctx, f.word, command.Pattern{}))
				f.number(s, "g")
				require.Empty(t, f.trace())

				f.ok(gate.Signal(1))
				assert.Equal(t, "abcde!fg!", f.trace())
				for range 4 {
					require.True(t, f.queue(0).Step())
				}
				assert.Equal(t, "pending", state(first))
				require.True(t, f.queue(0).Step())
				assert.Equal(t, "reached", state(first))

				f.number(s, "hi")
				assert.Equal(t, "abcde!fg!hi", f.trace(), "the stream is direct again")
				assert.Equal(t, 9, f.queue(0).FastCalls())
			})
		})
	}
}

func TestParkedWorkKeepsItsOwnWaitsAndSignals(t *testing.T) {
	onFake(t, fakedriver.Config{}, func(t *testing.T, f *fake) {
		s, open := f.parkedStream()
		second, signal := semaphore.New(0), semaphore.New(0).At(1)
		f.number(s, "ab")
		f.ok(s.Signal(f.ctx, signal))
		f.number(s, "c")
		f.ok(s.Wait(f.ctx, second.At(1)))
		f.number(s, "de")
		open()
		f.run(0)
		assert.Equal(t, "ab!!c!", f.trace())
		assert.Equal(t, "reached", state(signal))
		f.ok(second.Signal(1))
		assert.Equal(t, "ab!!c!de!", f.trace())
	})
}

func TestWorkJoinsARunThatIsPartlyIssued(t *testing.T) {
	onFake(t, fakedriver.Config{}, func(t *testing.T, f *fake) {
		s, open := f.parkedStream(device.WithBudget(device.NewBudget(64)))
		first := rig.Must(s.Alloca(f.ctx, 64, buffer.Params{}))(t)
		f.number(s, "a")
		second := rig.Must(s.Alloca(f.ctx, 64, buffer.Params{}))(t)
		f.number(s, "b")
		open()
		require.Equal(t, "a", f.trace(), "the second alloca waits for the budget")
		f.number(s, "c")
		f.ok(s.Dispatch(f.ctx, f.kernel, command.Groups(1), command.Value('d'), command.Buffer(second)))
		f.ok(first.Close())
		f.run(0)
		assert.Equal(t, "abcd!", f.trace())
	})
}

func TestAFullRingHoldsBackTheCallerOfARun(t *testing.T) {
	onFake(t, fakedriver.Config{Depth: 3}, func(t *testing.T, f *fake) {
		s, open := f.parkedStream()
		f.number(s, "abcde")
		open()
		submitted := start(func() error {
			return s.Dispatch(f.ctx, f.kernel, command.Groups(1), command.Value('f'), command.Buffer(f.word))
		})
		require.ErrorIs(t, submitted(), errPending)
		f.run(0)
		require.NoError(t, submitted())
		assert.Equal(t, "abc!de!f!", f.trace())
	})
}

func TestAFailureInARunDropsTheRestAndComesAfterWhatRuns(t *testing.T) {
	onFake(t, fakedriver.Config{Memory: 1 << 20}, func(t *testing.T, f *fake) {
		s, open := f.parkedStream()
		dropped := f.allocate(4, buffer.Params{})
		f.number(s, "ab")
		rig.Must(s.Alloca(f.ctx, 1<<20, buffer.Params{}))(t) // It cannot fit beside the others.
		f.dispatchOn(s, command.Buffer(dropped))
		end := f.mark(s)
		f.ok(dropped.Close())
		open()
		f.run()
		assert.Equal(t, "pending", state(end), "two kernels are still running")
		f.run(0)
		assert.Equal(t, "ab!", f.trace())
		assert.ErrorIs(t, end.Wait(f.ctx), hal.ErrOutOfMemory)
		assert.Equal(t, 1, f.driver.OpenBuffers(), "dropped work still holds its memory")
	})
}

func TestCancelDropsTheRestOfARun(t *testing.T) {
	onFake(t, fakedriver.Config{Depth: 2}, func(t *testing.T, f *fake) {
		s, open := f.parkedStream()
		f.number(s, "abcd")
		open()
		s.Cancel(errCause)
		synced := start(func() error { return s.Sync(f.ctx) })
		f.run()
		require.ErrorIs(t, synced(), errPending, "two kernels are still running")
		f.run(0)
		require.ErrorIs(t, synced(), errCause)
		assert.Equal(t, "ab!", f.trace())
	})
}

func TestARunRefusesMemoryOfAnotherGPUAtOnce(t *testing.T) {
	onFake(t, fakedriver.Config{GPUs: 2}, func(t *testing.T, f *fake) {
		s, open := f.parkedStream()
		require.ErrorIs(t, s.Fill(f.ctx, f.allocate(4, buffer.Params{GPU: 1}), command.Pattern{}), hal.ErrMemoryType)
		f.number(s, "a")
		open()
		assert.Equal(t, "a!", f.trace())
	})
}

func TestParkedWorkSeldomAllocates(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	for name, park := range obstacles {
		t.Run(name, func(t *testing.T) {
			onFake(t, fakedriver.Config{}, func(t *testing.T, f *fake) {
				const dispatches = 1000
				s, gate := f.stream(), semaphore.New(0)
				f.ok(park(f, s, gate.At(1)))
				var err error
				allocations := testing.AllocsPerRun(1, func() {
					for range dispatches {
						err = errors.Join(err, s.Dispatch(f.ctx, f.kernel, command.Groups(1), command.Value('a'), command.Buffer(f.word)))
					}
				})
				f.ok(errors.Join(err, gate.Signal(1)))
				assert.Less(t, allocations, dispatches/50.0)
			})
		})
	}
}
