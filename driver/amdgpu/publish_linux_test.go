package amdgpu_test

import (
	"bytes"
	"os"
	"runtime/debug"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// trapRuntime gives the driver a ring that the machine does not read, in which a
// page that cannot be written starts right after one slot's header.
type trapRuntime struct {
	hsa.Runtime
	t    *testing.T
	slot int

	ring []aql.Packet
}

type trapQueue struct {
	hsa.Queue
	ring []aql.Packet
}

func (q trapQueue) Ring() []aql.Packet { return q.ring }

func (r *trapRuntime) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	const packetBytes, headerBytes = int(unsafe.Sizeof(aql.Packet{})), int(unsafe.Sizeof(aql.Header(0)))
	page := os.Getpagesize()
	memory := rig.Must(unix.Mmap(-1, 0, page+config.Packets*packetBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS))(r.t)
	r.t.Cleanup(func() { assert.NoError(r.t, unix.Munmap(memory)) })
	r.ring = unsafe.Slice((*aql.Packet)(unsafe.Pointer(&memory[page-headerBytes-r.slot*packetBytes])), config.Packets)
	for i := range r.ring {
		r.ring[i].Header = aql.NewHeader(aql.TypeInvalid, 0)
	}
	require.NoError(r.t, unix.Mprotect(memory[page:], unix.PROT_READ))
	q, err := r.Runtime.NewQueue(config)
	return trapQueue{q, r.ring}, err
}

// The machine sees a header that comes early only if it looks within those nanoseconds.
// Here the driver is stopped at its first store to a packet's body.
func TestOrderOfAPacketsBodyAndHeader(t *testing.T) {
	for name, c := range map[string]struct {
		recorded bool
		slot     int
	}{"a direct dispatch": {false, 0}, "a first recorded one": {true, 0}, "a later one": {true, 1}, "a signal": {true, 2}} {
		t.Run(name, func(t *testing.T) {
			trap := &trapRuntime{t: t, slot: c.slot}
			driver := driverOn(newMachine(t, gpusOf("gfx942")), func(r hsa.Runtime) hsa.Runtime {
				trap.Runtime = r
				return trap
			})
			dev := closing(t, rig.Must(driver.Open(t.Context(), nativeURI))(t))
			program := closing(t, rig.Must(dev.Load(t.Context(), hal.Source{Data: bytes.NewReader(rig.Probes), Size: int64(len(rig.Probes))}))(t))
			one := [3]uint32{1, 1, 1}
			dispatch := hal.Command{
				Op: hal.OpDispatch, Function: rig.Must(program.Function("trap"))(t), Launch: hal.Launch{Groups: one, Size: one, Dimensions: 1},
			}
			submission := hal.Submission{Command: &dispatch, Signal: true}
			if c.recorded {
				submission.Command, submission.CommandBuffer = nil, closing(t, rig.Must(dev.NewCommandBuffer(0, []hal.Command{dispatch, dispatch}))(t))
			}
			q := closing(t, rig.Must(dev.NewQueue(hal.QueueConfig{}))(t))

			defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
			defer func() {
				stop, ok := recover().(interface{ Addr() uintptr })
				require.True(t, ok, "the driver did not write the body")
				assert.Less(t, uint64(stop.Addr())-trap.ring[c.slot].Address(), uint64(unsafe.Sizeof(aql.Packet{})))
				assert.Equal(t, aql.TypeInvalid, trap.ring[c.slot].Header.Type(), "the header was valid before the body was written")
			}()
			assert.NoError(t, q.Submit(&submission))
		})
	}
}
