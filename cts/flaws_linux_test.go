package cts_test

import (
	"math"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/cts"
	"github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/hal"
)

// flaw is a way to break a driver, and the case that must notice.
type flaw struct {
	name, uri, caughtBy string
	wrapper
}

// A flaw that makes work race runs on the virtual GPU. On the CPU, the race
// detector would stop the test before the suite could.
const (
	cpu = "local"
	gpu = "vgpu://gfx942"
)

// on changes the commands that do op.
func on(op hal.Op, change func(*hal.Command)) wrapper {
	return wrapper{command: func(c *hal.Command) {
		if c.Op == op {
			change(c)
		}
	}}
}

func submitting(change func(*hal.Submission)) wrapper {
	return wrapper{submit: func(q hal.Queue, s *hal.Submission) error {
		change(s)
		return q.Submit(s)
	}}
}

// rewind moves a range back to the start of the driver's buffer.
func rewind(r *hal.Range) { r.Address, r.Offset = r.Address-uint64(r.Offset), 0 }

func flaws() []flaw {
	return []flaw{
		{"a fill loses its last byte", cpu, "transfer/fill-odd-start/queue", on(hal.OpFill, func(c *hal.Command) { c.Target.Length-- })},
		{"a fill's bytes are swapped", cpu, "transfer/fill-whole/list", on(hal.OpFill, func(c *hal.Command) { c.Pattern = bits.ReverseBytes32(c.Pattern) })},
		{"a copy is rounded up to words", cpu, "transfer/copy-ranges/stream", on(hal.OpCopy, func(c *hal.Command) {
			if c.Target.Length == 3 {
				c.Target.Length, c.Source.Length = 4, 4
			}
		})},
		{"an update ignores a subspan's offset", cpu, "transfer/subspans/queue", on(hal.OpUpdate, func(c *hal.Command) { rewind(&c.Target) })},
		{"a pitched copy ignores the source's pitch", cpu, "transfer/copy-rect/list", on(hal.OpCopyRect, func(c *hal.Command) { c.Rect.SourcePitch = c.Rect.Width })},
		{"a binding ignores a subspan's offset", cpu, "dispatch/subspans/slots", on(hal.OpDispatch, func(c *hal.Command) { rewind(&c.Bindings[0].Range) })},
		{"a table ignores a subspan's offset", gpu, "list/many-slots", submitting(func(s *hal.Submission) {
			for i := range s.Table {
				rewind(&s.Table[i])
			}
		})},
		{"a value is cut to 32 bits", cpu, "dispatch/values/stream", on(hal.OpDispatch, func(c *hal.Command) { clear(c.Data[12:16]) })},
		{"the third axis is dropped", cpu, "dispatch/grid/queue", on(hal.OpDispatch, func(c *hal.Command) { c.Launch.Groups[2] = 1 })},
		{"the grid's offset is dropped", cpu, "dispatch/grid-offset/list", on(hal.OpDispatch, func(c *hal.Command) { c.Launch.Offset = [3]uint32{} })},
		{"indirect counts ignore their offset", cpu, "dispatch/indirect/slots", on(hal.OpDispatch, func(c *hal.Command) { rewind(&c.Launch.Indirect) })},
		{"the launch's shared memory is left out", gpu, "dispatch/shared-memory/queue", on(hal.OpDispatch, func(c *hal.Command) { c.Launch.SharedBytes = 0 })},
		{"barriers are dropped", gpu, "list/barrier-orders-all-before", wrapper{command: func(c *hal.Command) { c.Barrier = false }}},
		{"a captured list has no order", gpu, "list/capture", wrapper{command: func(c *hal.Command) { c.Barrier = false }}},
		{"waits are dropped", gpu, "queue/chain-across-queues", submitting(func(s *hal.Submission) { s.Waits = nil })},
		{"waits past the fifth are dropped", gpu, "queue/many-waits", submitting(func(s *hal.Submission) { s.Waits = s.Waits[:min(5, len(s.Waits))] })},
		{"a signal comes before its dispatch", gpu, "queue/signal-follows-work", wrapper{queue: func(q wrappedQueue) hal.Queue { return &earlySignal{wrappedQueue: q} }}},
		{"a list keeps its first table", cpu, "list/rebind", wrapper{queue: func(q wrappedQueue) hal.Queue { return &staleTable{wrappedQueue: q} }}},
		{"a list keeps its first scalars", gpu, "list/scalar-in-flight", wrapper{queue: func(q wrappedQueue) hal.Queue { return &staleScalars{wrappedQueue: q} }}},
		{"a scalar is cut to 32 bits", cpu, "list/scalar-sizes", submitting(func(s *hal.Submission) {
			for i := range s.Scalars {
				s.Scalars[i] &= math.MaxUint32
			}
		})},
		{"a full ring loses work", cpu, "load/full-ring", wrapper{queue: func(q wrappedQueue) hal.Queue { return &overrun{wrappedQueue: q} }}},
		{"a failure is lost", cpu, "queue/kernel-failure", wrapper{queue: func(q wrappedQueue) hal.Queue { return lostFailure{q} }}},
		{"times are not the host's", cpu, "profile/commands/list", wrapper{queue: func(q wrappedQueue) hal.Queue { return wrongClock{q} }}},
		{"memory is freed while it is open", cpu, "export/keeps-memory-alive", wrapper{device: func(d wrappedDevice) hal.Device { return &earlyFree{wrappedDevice: d} }}},
		{"free memory never falls", cpu, "memory/free-memory", wrapper{device: func(d wrappedDevice) hal.Device { return alwaysFree{d} }}},
		{"pinning makes a copy", cpu, "import/pin", wrapper{device: func(d wrappedDevice) hal.Device { return pinsCopy{d} }}},
		{"a dma-buf's offset is wrong", gpu, "share/dma-buf", wrapper{device: func(d wrappedDevice) hal.Device { return shiftedDMABuf{d} }}},
		{"every token names the first buffer", gpu, "share/ipc-sizes", wrapper{device: func(d wrappedDevice) hal.Device { return &oneToken{wrappedDevice: d} }}},
		{"a query is wrong", gpu, "device/queries", wrapper{info: func(info *hal.DeviceInfo) { info.Properties = map[string]int64{"hal.device::gfxip": 942} }}},
		{"a capability is only claimed", cpu, "executable/globals", wrapper{info: func(info *hal.DeviceInfo) { info.Capabilities |= hal.CapGlobals }}},
		{"peer access is only claimed", gpu + "?gpus=2&peer=off", "multi-gpu/peer-access", wrapper{info: func(info *hal.DeviceInfo) {
			info.GPUs = slices.Clone(info.GPUs)
			info.GPUs[1].Peers = 1
		}}},
	}
}

func TestBrokenDriversAreCaught(t *testing.T) {
	for _, f := range flaws() {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			if f.Driver = local.New(); f.uri != cpu {
				f.Driver = vgpu.New()
			}
			verdict := func(d hal.Driver) cts.Result {
				report, err := cts.Check(t.Context(), cts.Config{URI: f.uri, Driver: d, Filter: only(f.caughtBy)})
				require.NoError(t, err)
				return report.Results[0]
			}
			sound, broken := verdict(&wrapper{Driver: f.Driver}), verdict(&f.wrapper)
			require.NotEqual(t, cts.Fail, sound.Status, "wrapping alone fails the case: %v", sound.Messages)
			// A flaw of order shows only when the device loses a race with the host.
			for tries := 1; broken.Status != cts.Fail && f.uri != cpu && tries < 20; tries++ {
				broken = verdict(&f.wrapper)
			}
			require.Equal(t, cts.Fail, broken.Status)
			assert.NotContains(t, strings.Join(broken.Messages, "\n"), "time limit")
			t.Log(broken.Messages[0])
		})
	}
}

// earlySignal holds each dispatch back until the next submission.
type earlySignal struct {
	wrappedQueue
	held *hal.Command
}

func (q *earlySignal) Submit(s *hal.Submission) error {
	if err := q.Queue.Submit(&hal.Submission{Command: q.held}); err != nil {
		return err
	}
	own := *s
	if q.held = nil; s.Command != nil && s.Command.Op == hal.OpDispatch {
		q.held, own.Command = new(q.hooks.changed(*s.Command)), nil
	}
	return q.Queue.Submit(&own)
}

type staleTable struct {
	wrappedQueue
	table []hal.Range
}

func (q *staleTable) Submit(s *hal.Submission) error {
	own := *s
	if s.CommandBuffer != nil {
		if q.table == nil {
			q.table = slices.Clone(s.Table)
		}
		own.Table = q.table
	}
	return q.Queue.Submit(&own)
}

type staleScalars struct {
	wrappedQueue
	scalars []uint64
}

func (q *staleScalars) Submit(s *hal.Submission) error {
	own := *s
	if len(s.Scalars) > 0 {
		if q.scalars == nil {
			q.scalars = slices.Clone(s.Scalars)
		}
		own.Scalars = q.scalars
	}
	return q.Queue.Submit(&own)
}

// overrun loses the command at which a ring would wrap.
type overrun struct {
	wrappedQueue
	commands int
}

func (q *overrun) Submit(s *hal.Submission) error {
	const ring = 4096
	own := *s
	if q.commands == ring {
		own.Command = nil
	}
	err := q.Queue.Submit(&own)
	if err == nil && s.Command != nil {
		q.commands++
	}
	return err
}

type lostFailure struct{ wrappedQueue }

func (lostFailure) Result(uint64) error { return nil }

type wrongClock struct{ wrappedQueue }

func (q wrongClock) Times(value uint64) ([]hal.Interval, error) {
	timed, _ := hal.Extension[hal.TimedQueue](q.Queue)
	times, err := timed.Times(value)
	return make([]hal.Interval, len(times)), err
}

// earlyFree frees a shareable buffer to make room for the next.
type earlyFree struct {
	wrappedDevice
	last hal.Buffer
}

func (d *earlyFree) Allocate(a hal.Allocation) (b hal.Buffer, err error) {
	if b, err = d.Device.Allocate(a); err == nil && a.Flags == hal.Shareable {
		if d.last != nil {
			err = d.last.Close()
		}
		d.last = b
	}
	return b, err
}

type alwaysFree struct{ wrappedDevice }

func (d alwaysFree) FreeMemory(gpu int) (int64, error) { return d.Info().GPUs[gpu].Memory, nil }

type pinsCopy struct{ wrappedDevice }

func (d pinsCopy) PinHost(host []byte, flags hal.MemoryFlags) (hal.Buffer, error) {
	importer, _ := hal.Extension[hal.HostImporter](d.Device)
	return importer.PinHost(slices.Clone(host), flags)
}

type shiftedDMABuf struct{ wrappedDevice }

func (d shiftedDMABuf) ExportDMABuf(b hal.Buffer) (fd int, offset int64, err error) {
	sharer, _ := hal.Extension[hal.DMABufSharer](d.Device)
	fd, offset, err = sharer.ExportDMABuf(b)
	return fd, offset - 4096, err
}

func (d shiftedDMABuf) ImportDMABuf(fd int) (hal.Imported, error) {
	sharer, _ := hal.Extension[hal.DMABufSharer](d.Device)
	return sharer.ImportDMABuf(fd)
}

type oneToken struct {
	wrappedDevice
	token []byte
}

func (d *oneToken) ExportIPC(b hal.Buffer) (_ []byte, err error) {
	if d.token == nil {
		sharer, _ := hal.Extension[hal.IPCSharer](d.Device)
		d.token, err = sharer.ExportIPC(b)
	}
	return d.token, err
}

func (d *oneToken) ImportIPC(token []byte) (hal.Imported, error) {
	sharer, _ := hal.Extension[hal.IPCSharer](d.Device)
	return sharer.ImportIPC(token)
}
