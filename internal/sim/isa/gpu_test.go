package isa

import (
	"context"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/sim/access"
)

// gpu is a processor with as much of a driver as the tests need.
type gpu struct {
	*Processor
	windows []access.Window
	next    uint64
	object  *codeobject.Object
	image   uint64
}

func newGPU(target string) *gpu {
	return &gpu{Processor: NewProcessor(chip.ByName(target)), next: 0x7f12_ffff_0000}
}

func (g *gpu) Window(addr uint64) (access.Window, bool) {
	for _, w := range g.windows {
		if contains(&w, addr) {
			return w, true
		}
	}
	return access.Window{}, false
}

// allocate maps size bytes, with a hole behind them.
func (g *gpu) allocate(size int, perm access.Perm) access.Window {
	const page = 4096
	w := access.Window{Addr: g.next, Data: bytesOf(make([]uint64, size/8+1))[:size], Perm: perm}
	g.windows = append(g.windows, w)
	g.next += uint64(size/page+2) * page
	return w
}

func (g *gpu) load(elf []byte) (err error) {
	if g.object, err = codeobject.Parse(elf); err != nil {
		return err
	}
	image := g.allocate(int(g.object.ImageSize), access.PermRead|access.PermWrite|access.PermExecute)
	g.image = image.Addr
	return g.object.Layout(image.Data, image.Addr)
}

func encode(value any) []byte {
	raw, err := binary.Append(nil, binary.LittleEndian, value)
	if err != nil {
		panic(err)
	}
	return raw
}

func upload[T any](g *gpu, values []T) access.Window {
	raw := encode(values)
	w := g.allocate(len(raw), access.PermRead|access.PermWrite)
	copy(w.Data, raw)
	return w
}

func download[T any](tb testing.TB, w access.Window) []T {
	tb.Helper()
	values := make([]T, len(w.Data)/binary.Size(*new(T)))
	_, err := binary.Decode(w.Data, binary.LittleEndian, values)
	require.NoError(tb, err)
	return values
}

// shape is a grid and its workgroups.
type shape struct {
	grid  [3]uint32
	group [3]uint16
}

func line(items uint32, group uint16) shape {
	return shape{[3]uint32{items, 1, 1}, [3]uint16{group, 1, 1}}
}

// launch prepares a dispatch. An argument is a Window or a value of fixed size.
func (g *gpu) launch(name string, s shape, args ...any) *Launch {
	const stack = 4096 // OpenCL does not report recursion, which it forbids
	k := g.object.Kernel(name)
	l := &Launch{
		Memory: g, Descriptor: g.image + k.DescriptorOffset, Grid: s.grid, Workgroup: s.group,
		GroupSegmentSize: k.GroupSegmentSize, PrivateSegmentSize: k.PrivateSegmentSize + choose[uint32](k.PrivateSegmentSize != 0, stack, 0),
		LDSAperture: 1 << 48, ScratchAperture: 2 << 48,
	}
	hidden := map[codeobject.ArgKind]any{
		codeobject.HiddenSharedBase: uint32(l.LDSAperture >> 32), codeobject.HiddenPrivateBase: uint32(l.ScratchAperture >> 32),
	}
	for i, axis := range "xyz" {
		name := func(what string) codeobject.ArgKind {
			return codeobject.ArgKind(fmt.Sprintf("hidden_%s_%c", what, axis))
		}
		hidden[name("block_count")], hidden[name("group_size")] = s.grid[i]/uint32(s.group[i]), s.group[i]
		hidden[name("remainder")] = uint16(s.grid[i] % uint32(s.group[i]))
	}
	kernarg := g.allocate(int(k.KernargSize)+64, access.PermRead)
	for i, a := range k.Args {
		value, ok := hidden[a.Kind]
		if !a.Kind.Hidden() {
			value, ok = args[i], true
		}
		if w, isBuffer := value.(access.Window); isBuffer {
			value = w.Addr
		}
		if ok {
			copy(kernarg.Data[a.Offset:][:a.Size], encode(value))
		}
	}
	packet := g.allocate(64, access.PermRead)
	copy(packet.Data[4:], encode(s.group))
	copy(packet.Data[12:], encode(s.grid))
	l.Kernarg, l.Packet = kernarg.Addr, packet.Addr
	if l.PrivateSegmentSize != 0 {
		l.Scratch = g.scratch(l.PrivateSegmentSize*k.WavefrontSize, 2*(uint32(s.group[0]*s.group[1]*s.group[2]-1)/k.WavefrontSize+1))
	}
	return l
}

// scratch describes private memory as ROCr does.
func (g *gpu) scratch(waveSize, waves uint32) Scratch {
	const swizzled, addsLane, strideOf64 = 1 << 31, 1 << 23, 3 << 21
	const formatUint32, resourceLevel, checksNothing = 0x14 << 12, 1 << 24, 2 << 28
	controls := choose[uint32](g.chip.Generation == chip.GFX9, strideOf64, formatUint32|resourceLevel|checksNothing)
	waveSize = (waveSize + 1023) &^ 1023
	base := g.allocate(int(waveSize*waves), access.PermRead|access.PermWrite).Addr
	return Scratch{
		Descriptor: [4]uint32{uint32(base), uint32(base>>32) | swizzled, waveSize * waves, addsLane | controls},
		Base:       base, WaveSize: waveSize, Waves: waves,
	}
}

func (g *gpu) run(tb testing.TB, name string, s shape, args ...any) {
	tb.Helper()
	require.NoError(tb, g.Run(context.Background(), g.launch(name, s, args...)))
}
