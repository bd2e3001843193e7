package amdgpu

import (
	"sync/atomic"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/base/ffi"
)

// flushHostWrites brings the host's writes to host-visible memory all the way
// there. They can linger in the CPU's write-combining buffers and in the GPU's
// host data path (HDP), and no fence of a packet reaches either.
func (d *device) flushHostWrites() {
	if d.hostVisible.Load() != 0 {
		d.flushHDP()
	}
}

func (d *device) flushHDP() {
	d.hostVisible.Add(0) // A locked instruction drains the CPU's buffers.
	for i := range d.gpus {
		if address := d.gpus[i].HDPMemFlush; address != 0 && d.chip.HDPFlush {
			register := ffi.At[uint32](uintptr(address))
			aql.Store32(register, 1)
			atomic.LoadUint32(register) // The read returns once the write has arrived.
		}
	}
}
