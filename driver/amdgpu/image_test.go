package amdgpu

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
)

// bindings holds the addresses for a program's two slots, and its scalar.
type bindings [3]uint64

func newSlotProgram(t require.TestingT, d *device, commands int) hal.CommandBuffer {
	c := twoBuffers()
	c.Bindings = []hal.Binding{{Param: 0, Range: hal.Range{Slot: 0}}, {Param: 1, Range: hal.Range{Slot: 1}}}
	c.Scalars = []hal.Scalar{{Param: 2}}
	p, err := d.NewCommandBuffer(0, slices.Repeat([]hal.Command{c}, commands))
	require.NoError(t, err)
	return p
}

// execute returns the address of the execution's first arguments, and its first acquire.
func execute(t require.TestingT, q *queue, p hal.CommandBuffer, b bindings) (uint64, aql.Scope) {
	first := &q.ring[q.written%ringPackets]
	require.NoError(t, q.Submit(&hal.Submission{
		CommandBuffer: p, Table: []hal.Range{{Address: b[0]}, {Address: b[1]}}, Scalars: b[2:], Private: true, Signal: true,
	}))
	q.publishHeld()
	return first.Dispatch().KernargAddress, first.Header.Acquire()
}

func (s *standIn) bindingsAt(address uint64) (b bindings) {
	for i := range b {
		b[i] = binary.LittleEndian.Uint64(s.at(address)[8*i:])
	}
	return b
}

func TestAnExecutionWritesOnlyWhatItsSlotsChange(t *testing.T) {
	d, gpu := newStandIn()
	q, p := gpu.newQueue(t, d), newSlotProgram(t, d, 10)
	address, acquire := execute(t, q, p, bindings{1, 2, 3})
	assert.Equal(t, aql.ScopeSystem, acquire)
	assert.Equal(t, bindings{1, 2, 3}, gpu.bindingsAt(address))

	clear(gpu.at(address)) // Whatever is written from now on shows.
	again, acquire := execute(t, q, p, bindings{1, 2, 3})
	assert.Equal(t, address, again)
	assert.Equal(t, aql.ScopeAgent, acquire)
	assert.Equal(t, bindings{}, gpu.bindingsAt(address))
	assert.Equal(t, uint64(1), d.BusReads())

	finish(q)
	again, acquire = execute(t, q, p, bindings{1, 7, 3})
	assert.Equal(t, address, again)
	assert.Equal(t, aql.ScopeSystem, acquire, "the GPU may have cached the old address")
	assert.Equal(t, bindings{0, 7, 0}, gpu.bindingsAt(address))
	assert.Equal(t, uint64(2), d.BusReads())
}

func TestExecutionsInFlightKeepTheirArguments(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		type run struct {
			address uint64
			want    bindings
		}
		d, gpu := newStandIn()
		queues := []*queue{gpu.newQueue(t, d), gpu.newQueue(t, d)}
		programs := []hal.CommandBuffer{newSlotProgram(rt, d, 1), newSlotProgram(rt, d, 100)}
		running, index := make([][]run, len(queues)), rapid.IntRange(0, 1)
		rt.Repeat(map[string]func(*rapid.T){
			"execute": func(rt *rapid.T) {
				i, b := index.Draw(rt, "queue"), bindings(rapid.SliceOfN(rapid.Uint64Range(1, 2), 3, 3).Draw(rt, "bindings"))
				address, _ := execute(rt, queues[i], programs[index.Draw(rt, "program")], b)
				running[i] = append(running[i], run{address, b})
			},
			"finish": func(rt *rapid.T) {
				i := index.Draw(rt, "queue")
				finish(queues[i])
				running[i] = nil
			},
			"run out of memory": func(*rapid.T) { gpu.full = !gpu.full },
			"": func(rt *rapid.T) {
				for _, r := range slices.Concat(running...) {
					require.Equal(rt, r.want, gpu.bindingsAt(r.address))
				}
			},
		})
		for _, p := range programs {
			require.NoError(rt, p.Close())
		}
		require.NoError(rt, d.gpus[0].images.close())
		require.Len(rt, gpu.memory, len(queues), "only the rings are left")
	})
}

func TestImagesTakeBoundedMemory(t *testing.T) {
	d, gpu := newStandIn()
	d.gpus[0].Memory = 2 * chunkBytes * arenaShare
	q := gpu.newQueue(t, d)
	var programs []hal.CommandBuffer
	for i := range uint64(100) {
		programs = append(programs, newSlotProgram(t, d, hal.MaxCommands))
		address, _ := execute(t, q, programs[i], bindings{i, 1, 2})
		require.Equal(t, bindings{i, 1, 2}, gpu.bindingsAt(address))
		finish(q)
	}
	assert.Len(t, gpu.memory, 3, "the ring, and two chunks")
	for _, p := range programs {
		require.NoError(t, p.Close())
	}
	assert.Len(t, gpu.memory, 2, "the ring, and the latest chunk")
}

func TestAProgramFreesTheImagesOfClosedQueues(t *testing.T) {
	d, gpu := newStandIn()
	p := newSlotProgram(t, d, 1)
	for range 3 {
		q := gpu.newQueue(t, d)
		execute(t, q, p, bindings{})
		q.closed.Store(true)
	}
	assert.Equal(t, 1, d.gpus[0].images.current.blocks)
}
