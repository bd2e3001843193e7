package amdgpu

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// standIn is a runtime and a hardware queue whose GPU moves only when the test moves it.
type standIn struct {
	hsa.Runtime
	// memory holds the open allocations by address, which is a multiple of addressStep.
	memory      map[uint64]*plainMemory
	allocations uint64
	full        bool
	// rung counts the packets that a doorbell has announced.
	rung atomic.Uint64
}

const addressStep = 1 << 32

type plainMemory struct {
	hsa.Memory
	owner   *standIn
	address uint64
	bytes   []byte
}

func (m *plainMemory) Address() uint64 { return m.address }
func (m *plainMemory) Size() int64     { return int64(len(m.bytes)) }
func (m *plainMemory) Bytes() []byte   { return m.bytes }
func (*plainMemory) Grant([]int) error { return nil }

func (m *plainMemory) Close() error {
	delete(m.owner.memory, m.address)
	return nil
}

func (s *standIn) Allocate(r hsa.Request) (hsa.Memory, error) {
	if s.full {
		return nil, hal.ErrOutOfMemory
	}
	s.allocations++
	m := &plainMemory{owner: s, address: s.allocations * addressStep, bytes: make([]byte, r.Size)}
	s.memory[m.address] = m
	return m, nil
}

func (*standIn) FlushHostWrites(int, *uint32) {}

// at returns the memory from an address on.
func (s *standIn) at(address uint64) []byte {
	return s.memory[address/addressStep*addressStep].bytes[address%addressStep:]
}

type standInQueue struct {
	hsa.Queue
	rung *atomic.Uint64
}

func (q standInQueue) Doorbell(index uint64) { q.rung.Store(index + 1) }

// newStandIn returns a device of one GPU with its arguments in VRAM.
func newStandIn() (*device, *standIn) {
	s := &standIn{memory: make(map[uint64]*plainMemory)}
	d := &device{runtime: s, gpus: make([]gpu, 1)}
	g := &d.gpus[0]
	d.chip.HDPFlush, g.HDPMemFlush, g.Memory, g.kernargs = true, 1, 1<<30, placement{hsa.KernargDevice, hsa.KernargDevice}
	return d, s
}

// newQueue returns a queue with no watcher, so that only submissions end a hold.
func (s *standIn) newQueue(t *testing.T, d *device) *queue {
	t.Helper()
	memory, err := d.allocateKernargs(0, hsa.KernargDevice, kernargBytes)
	require.NoError(t, err)
	q := &queue{
		device: d, hardware: standInQueue{rung: &s.rung}, ring: new([ringPackets]aql.Packet), descriptor: new(aql.Queue),
		kernargs: kernargRing{memory: memory, bytes: (*[kernargBytes]byte)(memory.Bytes()), address: memory.Address()},
		single:   program{device: d}, hold: hold{watching: true},
	}
	for i := range q.ring {
		q.ring[i].Header = aql.NewHeader(aql.TypeInvalid, 0)
	}
	q.epoch = &epoch{counter: &counter{sleeper: sleeper{device: d}, cell: new(aql.Signal)}, queue: q}
	q.epoch.cell.Add(countdownStart)
	return q
}

// finish has the GPU end all that q was given.
func finish(q *queue) {
	q.publishHeld()
	q.descriptor.ReadIndex.Store(q.written)
	q.epoch.cell.Add(int64(q.epoch.count()) - int64(q.signals))
}

// twoBuffers returns a dispatch of a kernel that takes two buffers and a value of 8 bytes.
func twoBuffers() hal.Command {
	k := newKernel(&codeobject.Kernel{KernargSize: 24, Args: []codeobject.Arg{
		{Kind: codeobject.ArgGlobalBuffer, Size: 8}, {Kind: codeobject.ArgGlobalBuffer, Offset: 8, Size: 8},
		{Kind: codeobject.ArgByValue, Offset: 16, Size: 8},
	}}, nil, 0)
	k.objects = []uint64{0x1000}
	return hal.Command{Op: hal.OpDispatch, Barrier: true, Function: k, Data: make([]byte, 24), Launch: hal.Launch{Dimensions: 1}}
}
