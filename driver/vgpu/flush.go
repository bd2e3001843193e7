package vgpu

import "github.com/gohal/gohal/internal/base/ffi"

// FlushHostWrites also tells the machine, which cannot see the CPU's loads and stores.
func (r *runtime) FlushHostWrites(gpu int, word *uint32) {
	r.Runtime.FlushHostWrites(gpu, word)
	if word == nil {
		r.machine.Flushed(r.gpus[gpu].DriverID)
	} else {
		r.machine.ReadBack(uint64(ffi.AddressOf(word)))
	}
}
