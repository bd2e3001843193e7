//go:build linux && (amd64 || arm64)

package cpu

import (
	"encoding/binary"
	"fmt"
	"math"
	"runtime"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/base/raw"
)

// bindingAlignment is what IREE's compiler assumes of every binding. Its vector
// loads fault on less, which would end the process.
const bindingAlignment = 64

// trampoline is the address of a C function that does the workgroups of a [call]
// with denormals flushed to zero. It stops at the first that returns a status
// other than zero, and returns that.
var trampoline ffi.Func

// call is what the code reads while it does a range of workgroups.
type call struct {
	function    ffi.Func
	environment *environment
	remaining   int
	workgroup   workgroupState
	dispatch    dispatchState

	constants         [maxConstants]uint32
	bindings, lengths [maxBindings]uint64
}

var calls = sync.Pool{New: func() any {
	c := &call{environment: hostEnvironment()}
	c.dispatch = dispatchState{
		SizeX: 1, SizeY: 1, SizeZ: 1, MaxConcurrency: uint8(min(runtime.NumCPU(), math.MaxUint8)),
		Constants: ffi.AddressOf(&c.constants), Bindings: ffi.AddressOf(&c.bindings), BindingLengths: ffi.AddressOf(&c.lengths),
	}
	return c
}}

func (e *export) kernel() hal.GoKernel {
	k := hal.GoKernel{
		Name: e.name, GroupSize: [3]uint32{1, 1, 1}, Run: e.run, RunGroups: e.runGroups,
		SharedBytes: uint32(e.LocalMemoryPages) * localMemoryPage,
	}
	for range e.BindingCount {
		k.Params = append(k.Params, hal.Param{Kind: hal.ParamBuffer})
	}
	for range e.ConstantCount {
		k.Params = append(k.Params, hal.Param{Kind: hal.ParamValue, Size: 4})
	}
	return k
}

// run serves a driver that does not know RunGroups. There a panic is how a kernel fails.
func (e *export) run(group *hal.Workgroup) {
	if err := e.runGroups(group, 1); err != nil {
		panic(err)
	}
}

func (e *export) runGroups(first *hal.Workgroup, n int) error {
	c, _ := calls.Get().(*call)
	defer calls.Put(c)
	for i, memory := range first.Args[:e.BindingCount] {
		c.bindings[i], c.lengths[i] = addressOf(memory), uint64(len(memory))
		if c.bindings[i]%bindingAlignment != 0 {
			return fmt.Errorf("%w: binding %d is at %#x, and IREE's code needs a multiple of %d", hal.ErrInvalidArgument, i, c.bindings[i], bindingAlignment)
		}
	}
	for i, value := range first.Args[e.BindingCount:] {
		c.constants[i] = binary.LittleEndian.Uint32(value)
	}
	d, w := &c.dispatch, &c.workgroup
	d.BindingCount, d.ConstantCount = e.BindingCount, uint16(e.ConstantCount)
	d.CountX, d.CountY, d.CountZ = first.Count[0], first.Count[1], uint16(first.Count[2])
	w.X, w.Y, w.Z = first.ID[0], first.ID[1], uint16(first.ID[2])
	w.LocalMemory, w.LocalMemorySize = uintptr(addressOf(first.Shared)), uint32(len(first.Shared))
	c.function, c.remaining = e.function, n

	status := ffi.Enter(trampoline, c)
	// The call holds bare addresses of the buffers and the code.
	runtime.KeepAlive(first)
	runtime.KeepAlive(e.code)
	if status != 0 {
		return fmt.Errorf("workgroup [%d %d %d] failed with status %d", w.X, w.Y, w.Z, status)
	}
	return nil
}

// addressOf gives a null pointer for empty memory.
func addressOf(memory []byte) uint64 {
	if len(memory) == 0 {
		return 0
	}
	return raw.Address(memory)
}
