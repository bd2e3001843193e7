package amdgpu_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// The services of ROCm's device libraries.
const printfService, memoryService = 2, 3

var buffered = executable.File("../../cts/kernels/printf.hipfb")

// caller has the kernels that use services.
type caller struct {
	*rig.Rig
	call, show *executable.Function
}

func newCaller(r *rig.Rig) caller {
	kernel := func(source executable.Source, name string) *executable.Function {
		return rig.Must(rig.Must(r.Dev.Load(r.Ctx, source))(r).Function(name))(r)
	}
	return caller{r, kernel(executable.Bytes(rig.Calls), "call"), kernel(buffered, "show")}
}

// calls is what the probe call is to do.
type calls struct {
	words                          []uint64 // eight for each
	service, chained, cycle, traps uint32
}

func (c caller) dispatch(e command.Encoder, calls calls) (answers *buffer.Buffer) {
	count := len(calls.words) / 8
	answers = c.Allocate(8*int64(count), buffer.Params{Type: hal.HostPinned})
	c.OK(e.Dispatch(c.Ctx, c.call, command.Groups(1).Size(1), command.Buffer(rig.Must(device.Upload(c.Ctx, c.Dev, calls.words))(c)),
		command.Buffer(answers), command.Value(uint32(count)),
		command.Value(calls.service), command.Value(calls.chained), command.Value(calls.cycle), command.Value(calls.traps)))
	return answers
}

func (c caller) answers(calls calls) []uint64 {
	s, answers := c.Stream(), make([]uint64, len(calls.words)/8)
	c.OK(device.Read(c.Ctx, s, c.dispatch(s, calls), answers))
	return answers
}

// fprintf returns the calls that send a format with no arguments, seven words at a time.
func fprintf(stream uint64, format string) calls {
	const first, last = 1, 2
	c := calls{service: printfService, chained: ^uint32(1), words: []uint64{first | 1<<5, stream, 7: 0}}
	for part := range slices.Chunk([]byte(format+"\x00"), 7*8) {
		call := [8]uint64{7 << 5}
		_, _ = binary.Decode(append(part, make([]byte, 7*8)...), binary.LittleEndian, call[1:]) // There are enough bytes.
		c.words = append(c.words, call[:]...)
	}
	c.words[len(c.words)-8] |= last
	return c
}

// print dispatches a buffered printf, and returns its text.
func (c caller) print(e command.Encoder, grid command.Grid, value uint32) string {
	c.OK(e.Dispatch(c.Ctx, c.show, grid, command.Buffer(c.Vector(value)), command.Value(float32(1))))
	return fmt.Sprintf("value[00] = +%d.00\n", value)
}

var oneItem = command.Groups(1).Size(1)

func TestTextIsCompleteAndInOrderAtTheSignal(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		var printed strings.Builder
		c := newCaller(rig.Open(t, p.URI("check=on"), device.WithKernelOutput(&printed)))
		counts := rig.Must(device.Upload(c.Ctx, c.Dev, []uint32{1, 1, 1}))(t)
		second := oneItem
		if c.Dev.Supports(hal.CapCooperative) {
			second = second.Cooperative()
		}
		var want string
		script := func(e command.Encoder) {
			want = c.print(e, oneItem, 1) + c.print(e, second, 2) + c.print(e, command.GroupsFrom(counts).Size(1), 3)
			c.dispatch(e, fprintf(0, "100%%\n"))
			want += "100%\n"
		}
		s, list := c.Stream(), c.Record(func(r *command.Recorder) { script(r) })
		for round := range 4 {
			if round == 2 {
				c.OK(c.Dev.StartProfile())
			}
			printed.Reset()
			c.OK(s.Execute(c.Ctx, list))
			script(s)
			last := c.print(s, oneItem, 4)
			c.OK(s.Sync(c.Ctx))
			require.Equal(t, want+want+last, printed.String())
		}
	})
}

func TestQueuesAndGPUsPrintAtOnce(t *testing.T) {
	var printed strings.Builder
	c := newCaller(rig.Open(t, "vgpu://gfx1100?gpus=2&check=on", device.WithKernelOutput(&printed)))
	var streams []*device.Stream
	var want []string
	for i := range 24 {
		if i < 4 {
			streams = append(streams, c.Stream(device.OnGPU(i%2)))
		}
		line := fmt.Sprintln("call", i, strings.Repeat("long", 20))
		c.dispatch(streams[i%4], fprintf(0, line))
		want = append(want, line, c.print(streams[i%4], oneItem, uint32(i)))
	}
	for _, s := range streams {
		c.OK(s.Sync(c.Ctx))
	}
	assert.ElementsMatch(t, want, slices.Collect(strings.Lines(printed.String())))
}

func TestAFailedAssertionIsInTheFault(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		c := newCaller(rig.Open(t, p.URI(""), device.WithKernelOutput(io.Discard)))
		fail := func(line int, options ...device.QueueOption) *hal.FaultError {
			calls, s := fprintf(1, fmt.Sprintf("device assertion failed: 'i < n', in f at a.py:%d\n", line)), c.Stream(options...)
			calls.traps = 1
			c.dispatch(s, calls)
			var fault *hal.FaultError
			require.ErrorAs(t, s.Sync(c.Ctx), &fault)
			assert.Equal(t, &hal.Assertion{Text: "i < n", File: "a.py", Line: line, Function: "f"}, fault.Assertion)
			assert.ErrorContains(t, fault, fmt.Sprintf("trap: a.py:%d: f: assertion failed: i < n", line))
			return fault
		}
		if c.Dev.Supports(hal.CapConfinedFaults) {
			assert.ErrorIs(t, fail(1, device.Dedicated()), hal.ErrQueueLost)
		}
		assert.ErrorIs(t, fail(2), hal.ErrDeviceLost)
	})
}

func TestAFaultNamesItsCommandAfterOthersHavePrinted(t *testing.T) {
	c := newCaller(rig.Open(t, "vgpu://gfx1100", device.WithKernelOutput(io.Discard)))
	s := c.Stream()
	c.OK(s.Execute(c.Ctx, c.Record(func(list *command.Recorder) {
		c.print(list, oneItem, 1)
		c.print(list, oneItem, 2)
		c.PokeWildly(list)
	})))
	commands := c.Fault(s.Sync(c.Ctx)).Commands
	require.Len(t, commands, 1)
	assert.Equal(t, [2]int{2, 2}, [2]int{commands[0].First.Index, commands[0].Last.Index})
}

func TestTheHeapGrowsToItsStatedSize(t *testing.T) {
	const mib = 1 << 20
	c := newCaller(rig.Open(t, "vgpu://gfx942?heap=80MiB"))
	request := func(address, size uint64) uint64 {
		return c.answers(calls{service: memoryService, words: []uint64{address, size, 7: 0}})[0]
	}
	slab, large := request(0, 2*mib), request(0, 47*mib)
	assert.NotZero(t, slab)
	assert.Zero(t, slab%(2*mib))
	assert.NotZero(t, large)
	assert.Zero(t, request(0, 31*mib))
	request(slab, 0)
	request(large, 0)
	assert.Zero(t, request(0, 80*mib+1))
	assert.NotZero(t, request(0, 80*mib))

	for _, size := range []string{"1MiB", "2TiB", "lots"} {
		_, err := device.Open(c.Ctx, "vgpu://gfx942?heap="+size)
		assert.ErrorIs(t, err, hal.ErrInvalidArgument, size)
	}
}

func TestABadCallLosesTheDevice(t *testing.T) {
	for words, calls := range map[string]calls{
		"service 77":   {service: 77, words: make([]uint64, 8)},
		"cycle":        {service: memoryService, words: make([]uint64, 8), cycle: 1},
		"freed 0x1000": {service: memoryService, words: []uint64{0x1000, 7: 0}},
	} {
		c := newCaller(rig.Open(t, "vgpu://gfx1100"))
		s := c.Stream()
		c.dispatch(s, calls)
		fault := c.Fault(s.Sync(c.Ctx))
		assert.Equal(t, hal.FaultHostcall, fault.Kind)
		assert.ErrorContains(t, fault, words)
	}
}

func TestHostcallNeedsAtomicsOnTheBus(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		config := gpusOf(p.Target)
		config.NoHostAtomics = true
		machine, uri := machineFor(t, p, config)
		dev := closing(t, rig.Must(device.OpenDriver(t.Context(), driverOn(machine, nil), uri))(t))
		_, err := rig.Must(dev.Load(t.Context(), executable.Bytes(rig.Calls)))(t).Function("call")
		assert.ErrorIs(t, err, hal.ErrUnsupported)
		assert.ErrorContains(t, err, "PCIe atomics")
		_, err = rig.Must(dev.Load(t.Context(), buffered))(t).Function("show")
		assert.NoError(t, err)
	})
}

type writerFunc func() error

func (f writerFunc) Write(text []byte) (int, error) { return len(text), f() }

func TestAWritersErrorReachesTheKernelAndClose(t *testing.T) {
	full := errors.New("the disk is full")
	dev := rig.Must(device.Open(t.Context(), "vgpu://gfx1100", device.WithKernelOutput(writerFunc(func() error { return full }))))(t)
	c := newCaller(rig.New(t, dev))
	assert.EqualValues(t, -1, int32(c.answers(fprintf(0, "text"))[1]))
	s := c.Stream()
	c.print(s, oneItem, 1)
	c.OK(s.Sync(c.Ctx))
	assert.ErrorIs(t, dev.Close(), full)
}

func TestAWriterThatBlocksDoesNotHangClose(t *testing.T) {
	before := baselineOf(t)
	blocked, block := context.WithCancel(t.Context())
	released, release := context.WithCancel(t.Context())
	c := newCaller(rig.Open(t, "vgpu://gfx1100", device.WithKernelOutput(writerFunc(func() error {
		block()
		<-released.Done()
		return nil
	}))))
	c.dispatch(c.Stream(), fprintf(0, "text"))
	c.print(c.Stream(), oneItem, 1)
	<-blocked.Done()
	assert.NoError(t, c.Dev.Close())
	release()
	assertNoLeak(t, before)
}

// The host reads the buffer after each dispatch, and writes it before the next.
func TestABufferedPrintfIsFencedAtSystemScope(t *testing.T) {
	c := newCaller(rig.Open(t, "vgpu://gfx942", device.WithKernelOutput(io.Discard)))
	const dispatches = 8
	s, list := c.Stream(), c.Record(func(list *command.Recorder) {
		for range dispatches {
			c.print(list, oneItem, 1)
		}
	})
	before := rig.Must(c.Dev.Ledger())(t)
	c.OK(s.Execute(c.Ctx, list))
	c.OK(s.Sync(c.Ctx))
	assert.GreaterOrEqual(t, rig.Must(c.Dev.Ledger())(t).Sub(before).SystemFences, int64(2*dispatches))
}

func TestAKernelThatDoesNotCallWakesNobody(t *testing.T) {
	c := newCaller(rig.Open(t, "vgpu://gfx942"))
	s := c.Stream()
	cost := func() hal.Ledger {
		before := rig.Must(c.Dev.Ledger())(t)
		null := command.Pointer(0)
		zero := command.Value(uint32(0))
		c.OK(s.Dispatch(c.Ctx, c.call, oneItem, null, null, zero, zero, zero, zero, zero))
		c.OK(s.Sync(c.Ctx))
		return rig.Must(c.Dev.Ledger())(t).Sub(before)
	}
	cost()
	counts := cost()
	assert.EqualValues(t, 1, counts.DispatchPackets)
	assert.Equal(t, counts.Signals, counts.Interrupts)
	assert.Zero(t, counts.Ioctls)
}
