package cts_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/gohal/gohal/cts"
	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/hal"
)

// This file is what a driver outside the module would write: it imports only
// public packages, and claims no capability.
func TestDriverFromOutside(t *testing.T) { cts.Run(t, cts.Config{URI: "toy", Driver: toyDriver{}}) }

func TestADriverMayTreatAFailureAsAFault(t *testing.T) {
	cts.Run(t, cts.Config{URI: "toy", Driver: toyDriver{faults: true}, Filter: regexp.MustCompile("fail")})
}

// toyDriver fails a submission whose kernel panics, or with faults the whole device.
type toyDriver struct{ faults bool }

var toyGPU = hal.GPUInfo{Name: "toy", Target: hal.FormatGo, ComputeUnits: 1, WavefrontSize: 1, Memory: 64 << 20}

func (toyDriver) Devices(context.Context, hal.URI) ([]hal.Listing, error) {
	return []hal.Listing{{URI: "toy", GPU: toyGPU}}, nil
}

func (t toyDriver) Open(_ context.Context, uri hal.URI) (hal.Device, error) {
	if uri.Path != "" {
		return nil, hal.ErrNoDevice
	}
	return &toyDevice{buffers: make(map[uint64]*toyBuffer), free: toyGPU.Memory, faults: t.faults}, driver.CheckOptions(uri)
}

// toyDevice does one thing at a time. An address is a buffer's number and an offset.
type toyDevice struct {
	mu      sync.Mutex
	buffers map[uint64]*toyBuffer
	count   uint64
	free    int64
	faults  bool
	fault   error
}

const offsetBits = 32

func (*toyDevice) Info() hal.DeviceInfo {
	return hal.DeviceInfo{ID: "toy", GPUs: []hal.GPUInfo{toyGPU}, Limits: hal.Limits{
		GroupItems: 256, GroupSize: [3]uint32{256, 256, 256}, SharedBytes: 4096,
		Groups: [3]uint32{1024, 1024, 1024}, GridItems: [3]uint64{1 << 18, 1 << 18, 1 << 18},
	}}
}

func (*toyDevice) Accepts(format string) bool { return format == hal.FormatGo }

func (*toyDevice) Close() error { return nil }

func (d *toyDevice) FreeMemory(int) (int64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.free, nil
}

type toyBuffer struct {
	device  *toyDevice
	address uint64
	data    []byte
	charged int64
}

func (d *toyDevice) Allocate(a hal.Allocation) (hal.Buffer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	b := &toyBuffer{device: d}
	if a.Type == hal.DeviceLocal {
		b.charged = a.Size
	}
	if b.charged > d.free {
		return nil, hal.ErrOutOfMemory
	}
	d.count, d.free = d.count+1, d.free-b.charged
	b.address, b.data, d.buffers[d.count] = d.count<<offsetBits, make([]byte, a.Size), b
	return b, nil
}

func (b *toyBuffer) Address() uint64 { return b.address }
func (b *toyBuffer) Size() int64     { return int64(len(b.data)) }
func (b *toyBuffer) Bytes() []byte   { return b.data }

func (b *toyBuffer) Close() error {
	b.device.mu.Lock()
	defer b.device.mu.Unlock()
	delete(b.device.buffers, b.address>>offsetBits)
	b.device.free += b.charged
	return nil
}

type (
	toyExecutable []hal.GoKernel
	toyFunction   struct {
		info hal.FunctionInfo
		run  func(*hal.Workgroup)
	}
	toyList []hal.Command
)

func (*toyDevice) Load(_ context.Context, src hal.Source) (hal.Executable, error) {
	if src.Data != nil {
		return nil, hal.ErrIncompatible
	}
	return toyExecutable(src.Kernels), nil
}

func (e toyExecutable) Names() (names []string, _ error) {
	for _, k := range e {
		names = append(names, k.Name)
	}
	return names, nil
}

func (e toyExecutable) Function(name string) (hal.Function, error) {
	i := slices.IndexFunc(e, func(k hal.GoKernel) bool { return k.Name == name })
	if i < 0 {
		return nil, hal.ErrNotFound
	}
	info := hal.FunctionInfo{Name: name, GroupSize: e[i].GroupSize, SharedBytes: e[i].SharedBytes}
	for _, p := range e[i].Params {
		p.Offset, p.Size = info.ArgumentBytes, cmp.Or(p.Size, 8)
		info.Params, info.ArgumentBytes = append(info.Params, p), p.Offset+(p.Size+7)&^7
	}
	return toyFunction{info, e[i].Run}, nil
}

func (toyExecutable) Global(string, int) (hal.Buffer, error) { return nil, hal.ErrUnsupported }
func (toyExecutable) Close() error                           { return nil }
func (f toyFunction) Info() hal.FunctionInfo                 { return f.info }
func (toyList) Close() error                                 { return nil }

func (*toyDevice) NewCommandBuffer(_ int, commands []hal.Command) (hal.CommandBuffer, error) {
	return toyList(commands), nil
}

// toyQueue has run a submission when Submit returns, and is its own semaphore.
type toyQueue struct {
	device *toyDevice
	// results holds the failure of each signal, and is guarded by the device.
	results []error
}

func (d *toyDevice) NewQueue(hal.QueueConfig) (hal.Queue, error) { return &toyQueue{device: d}, nil }

func (q *toyQueue) Semaphore() hal.Semaphore         { return q }
func (*toyQueue) Wait(context.Context, uint64) error { return nil }
func (*toyQueue) Close() error                       { return nil }

func (q *toyQueue) Value() (uint64, error) {
	q.device.mu.Lock()
	defer q.device.mu.Unlock()
	return uint64(len(q.results)), q.device.fault
}

func (q *toyQueue) Result(value uint64) error {
	q.device.mu.Lock()
	defer q.device.mu.Unlock()
	return q.results[value-1]
}

func (q *toyQueue) Submit(s *hal.Submission) error {
	q.device.mu.Lock()
	defer q.device.mu.Unlock()
	defer func() {
		if failure, _ := recover().(error); failure != nil && q.device.faults {
			q.device.fault = &hal.FaultError{Kind: hal.FaultTrap}
		} else if s.Signal {
			q.results = append(q.results, failure)
		}
	}()
	commands, _ := s.CommandBuffer.(toyList)
	if s.Command != nil {
		commands = toyList{*s.Command}
	}
	for _, c := range commands {
		q.device.run(c, func(r hal.Range) []byte {
			r = r.In(s.Table)
			return r.Buffer.Bytes()[r.Offset:][:r.Length]
		})
	}
	return nil
}

func (d *toyDevice) run(c hal.Command, memory func(hal.Range) []byte) {
	switch c.Op {
	case hal.OpFill:
		target := memory(c.Target)
		for i := range target {
			target[i] = byte(c.Pattern >> (i % 4 * 8))
		}
	case hal.OpUpdate:
		copy(memory(c.Target), c.Data)
	case hal.OpCopy:
		copy(memory(c.Target), memory(c.Source))
	case hal.OpCopyRect:
		for row := range c.Rect.Rows {
			copy(memory(c.Target)[row*c.Rect.TargetPitch:], memory(c.Source)[row*c.Rect.SourcePitch:][:c.Rect.Width])
		}
	case hal.OpDispatch:
		d.dispatch(c, memory)
	}
}

func (d *toyDevice) dispatch(c hal.Command, memory func(hal.Range) []byte) {
	f, _ := c.Function.(toyFunction)
	wg := hal.Workgroup{Count: c.Launch.Groups, Size: c.Launch.Size, Shared: make([]byte, f.info.SharedBytes+c.Launch.SharedBytes)}
	for _, p := range f.info.Params {
		arg := c.Data[p.Offset:][:p.Size]
		if p.Kind == hal.ParamBuffer {
			arg = d.pointee(binary.LittleEndian.Uint64(arg))
		}
		wg.Args = append(wg.Args, arg)
	}
	for _, b := range c.Bindings {
		wg.Args[b.Param] = memory(b.Range)
	}
	for i := range wg.Count[0] * wg.Count[1] * wg.Count[2] {
		wg.ID = [3]uint32{i % wg.Count[0], i / wg.Count[0] % wg.Count[1], i / wg.Count[0] / wg.Count[1]}
		f.run(&wg)
	}
}

func (d *toyDevice) pointee(address uint64) []byte {
	if address == 0 {
		return nil
	}
	return d.buffers[address>>offsetBits].data[uint32(address):]
}
