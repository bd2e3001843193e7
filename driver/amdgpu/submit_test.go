package amdgpu

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/codeobject/support"
	"github.com/gohal/gohal/internal/amd/hsa"
	_ "github.com/gohal/gohal/internal/devtools/testenv/seeded"
)

// anyKernel has a buffer, a value, and none, some or all of the hidden arguments.
var anyKernel = rapid.Custom(func(t *rapid.T) *kernel {
	const explicitBytes, queueAt = 16, 200
	metadata := &codeobject.Kernel{
		Args:        []codeobject.Arg{{Kind: codeobject.ArgGlobalBuffer, Size: 8}, {Kind: codeobject.ArgByValue, Offset: 8, Size: 4}},
		KernargSize: explicitBytes, KernargAlign: 8 << rapid.IntRange(0, 5).Draw(t, "alignment"),
		GroupSegmentSize: rapid.Uint32Range(0, 512).Draw(t, "LDS"), PrivateSegmentSize: rapid.Uint32Range(0, 64).Draw(t, "scratch"),
	}
	for _, h := range standardHidden[:rapid.IntRange(0, len(standardHidden)).Draw(t, "hidden arguments")] {
		metadata.Args = append(metadata.Args, codeobject.Arg{Kind: support.LaunchArgs[h.value], Offset: explicitBytes + h.offset, Size: uint32(h.size)})
	}
	if rapid.Bool().Draw(t, "reads its queue") {
		metadata.Args = append(metadata.Args, codeobject.Arg{Kind: codeobject.HiddenQueuePtr, Offset: explicitBytes + queueAt, Size: 8})
	}
	if len(metadata.Args) > 2 {
		metadata.KernargSize += rapid.SampledFrom([]uint32{standardBlockBytes, queueAt + 8}).Draw(t, "hidden bytes")
	}
	k := newKernel(metadata, nil, 0)
	k.objects = []uint64{0x1000, 0x2000}
	return k
})

var anyDispatch = rapid.Custom(func(t *rapid.T) *hal.Command {
	axes := func(name string) [3]uint32 {
		return [3]uint32(rapid.SliceOfN(rapid.Uint32Range(1, 1024), 3, 3).Draw(t, name))
	}
	c := &hal.Command{
		Op: hal.OpDispatch, Function: anyKernel.Draw(t, "kernel"), Data: rapid.SliceOfN(rapid.Byte(), 12, 12).Draw(t, "data"),
		Launch: hal.Launch{
			Groups: axes("groups"), Size: axes("size"), Offset: axes("offset"),
			Dimensions: rapid.Uint8Range(1, 3).Draw(t, "dimensions"), SharedBytes: rapid.Uint32Range(0, 512).Draw(t, "shared"),
		},
	}
	if rapid.Bool().Draw(t, "bound") {
		c.Bindings = []hal.Binding{{Range: hal.Range{Buffer: struct{ hal.Buffer }{}, Address: binary.LittleEndian.Uint64(c.Data)}}}
	}
	return c
})

// written is all that the device can see of one submission.
type written struct {
	err        error
	packet     aql.Packet
	arguments  []byte
	writeIndex uint64
	doorbell   uint64
	kernargs   []kernargMark
}

func TestBothPathsWriteTheSamePacketsAndArguments(t *testing.T) {
	ring, descriptor, memory := new([ringPackets]aql.Packet), &aql.Queue{ScratchWave64LaneByteSize: 64}, make([]byte, kernargBytes)
	garbage := bytes.Repeat([]byte{0xca}, kernargBytes)
	rapid.Check(t, func(t *rapid.T) {
		commands, gpu := rapid.SliceOfN(anyDispatch, 1, 6).Draw(t, "commands"), rapid.IntRange(0, 1).Draw(t, "gpu")
		// The rings are empty, about to wrap, or nearly full.
		packets := rapid.SampledFrom([][2]uint64{{0, 0}, {ringPackets - 2, ringPackets - 2}, {0, ringPackets - 4}}).Draw(t, "packets")
		kernargs := rapid.SampledFrom([][2]uint64{{0, 0}, {kernargBytes - 400, kernargBytes - 300}, {0, kernargBytes - 600}}).Draw(t, "kernargs")
		signals, cell := rapid.SliceOfN(rapid.Bool(), len(commands), len(commands)).Draw(t, "signals"), new(aql.Signal)
		private := rapid.SliceOfN(rapid.Bool(), len(commands), len(commands)).Draw(t, "private")
		play := func(submit func(q *queue, c *hal.Command, signal, private bool) error) (all []written) {
			copy(memory, garbage)
			descriptor.ReadIndex.Store(packets[0])
			descriptor.SetWriteIndex(packets[1])
			bell, d := new(uint64), new(device)
			q := &queue{
				device: d, doorbell: bell, ring: ring, descriptor: descriptor, read: packets[0], written: packets[1],
				kernargs: kernargRing{bytes: (*[kernargBytes]byte)(memory), tail: kernargs[0], head: kernargs[1], invalidated: kernargs[0]},
				hold:     hold{published: packets[1]},
				epoch:    &epoch{counter: &counter{sleeper: sleeper{device: d}, cell: cell}}, single: program{device: d, gpu: gpu},
				scratch: new(hsa.ScratchLedger).Open(nil, descriptor, 1, hsa.QueueConfig{Progress: cell}),
			}
			for i, c := range commands {
				slot := &ring[q.written%ringPackets]
				*slot = aql.Packet{Body: [len(slot.Body)]uint32{0: 1, len(slot.Body) - 1: 1}, Completion: 1}
				w := written{err: submit(q, c, signals[i], private[i])}
				w.packet, w.writeIndex, w.doorbell, w.kernargs = *slot, descriptor.WriteIndex, *bell, slices.Clone(q.kernargs.marks)
				if w.err == nil {
					w.arguments = slices.Clone(memory[slot.Dispatch().KernargAddress:][:c.Function.(*kernel).usedBytes])
				}
				all = append(all, w)
			}
			return all
		}
		general := play(func(q *queue, c *hal.Command, signal, private bool) error {
			return q.Submit(&hal.Submission{Command: c, Signal: signal, Private: private})
		})
		require.Equal(t, general, play((*queue).SubmitDispatch))
	})
}
