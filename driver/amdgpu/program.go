package amdgpu

import (
	"encoding/binary"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// program is commands as packets and kernel arguments, complete but for the
// addresses and scalars that only a submission knows. Submitting copies the packets
// into the queue's ring, so a program can be in flight any number of times.
// It implements [hal.CommandBuffer].
type program struct {
	device *device
	gpu    int
	// serial tells the device's command buffers apart.
	serial uint64

	// packets give their arguments as offsets into args. One with an invalid
	// header is completed by the kernel of the packet before it.
	packets []aql.Packet
	args    []byte
	slots   []slotPatch
	scalars []scalarPatch
	links   []link
	// scratch has an entry for each dispatch that uses scratch memory.
	scratch []hsa.ScratchUse
	// extent is how far the kernels' argument blocks reach. What one does not
	// read may hold the next one's, or lie past the end of args.
	extent uint32
	// align is the largest alignment that a kernel's arguments need.
	align uint32
	// hasIndirect is set if its arguments hold the address of one of its packets.
	hasIndirect bool
	// callsHost is set if a kernel may make a hostcall. Prints lists those with a buffered printf.
	callsHost bool
	prints    []printingDispatch
	// cooperative lists the dispatches that run on the GPU's cooperative queue.
	cooperative []cooperativeDispatch

	images images
}

// NewCommandBuffer implements [hal.Device].
func (d *device) NewCommandBuffer(gpu int, commands []hal.Command) (hal.CommandBuffer, error) {
	p := &program{device: d, gpu: gpu, serial: d.programs.Add(1), packets: make([]aql.Packet, 0, len(commands))}
	for i := range commands {
		if err := p.add(&commands[i]); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Close implements [hal.CommandBuffer].
func (p *program) Close() error {
	return p.freeImages(func(*queue) bool { return true })
}

func (p *program) reset() {
	p.packets, p.args, p.slots, p.links = p.packets[:0], p.args[:0], p.slots[:0], p.links[:0]
	p.scratch, p.extent, p.align, p.hasIndirect = p.scratch[:0], 0, 0, false
	p.callsHost, p.prints, p.cooperative = false, p.prints[:0], p.cooperative[:0]
}

// isOneToOne reports whether each packet takes one slot of a queue. A drain of printed text
// follows some, and a cooperative one takes two.
func (p *program) isOneToOne() bool { return len(p.prints)+len(p.cooperative) == 0 }

// place returns how far into the queue a packet of p lies, counted from the first.
func (p *program) place(packet int) uint64 {
	if p.isOneToOne() {
		return uint64(packet)
	}
	drains, _ := p.findPrinting(packet)
	waits, _ := p.findCooperative(packet)
	return uint64(packet + drainPackets*drains + waits)
}

// findPrinting and findCooperative return how many such dispatches come before a packet, and whether it is one.
func (p *program) findPrinting(packet int) (int, bool) {
	return slices.BinarySearchFunc(p.prints, packet, func(d printingDispatch, packet int) int { return d.packet - packet })
}

func (p *program) findCooperative(packet int) (int, bool) {
	return slices.BinarySearchFunc(p.cooperative, packet, func(d cooperativeDispatch, packet int) int { return d.packet - packet })
}

func (p *program) add(c *hal.Command) error {
	header := commandHeader(c.Barrier || len(p.packets) == 0)
	if p.device.chip.SystemAcquire {
		header = header.WithAcquire(aql.ScopeSystem)
	}
	if c.Op != hal.OpDispatch {
		return p.addTransfer(c, header)
	}
	k, err := own[*kernel](c.Function)
	if err != nil {
		return err
	}
	indirect := c.Launch.Indirect.Length != 0
	if indirect {
		// These arguments will change, so no running kernel's block may cover them.
		p.reserveArgs(p.extent-uint32(len(p.args)), 1)
	}
	at := p.reserveArgs(k.argumentBytes, k.argumentAlign)
	args := p.args[at:]
	copy(args, c.Data)
	for i := range c.Bindings {
		binding := &c.Bindings[i]
		p.putRange(at+k.info.Params[binding.Param].Offset, &binding.Range)
	}
	for _, scalar := range c.Scalars {
		param := &k.info.Params[scalar.Param]
		p.scalars = append(p.scalars, scalarPatch{at: at + param.Offset, size: param.Size, slot: uint32(scalar.Slot)})
	}
	if len(k.hidden) > 0 {
		k.putHidden(args, &c.Launch)
	}
	if k.queueOffset != absent {
		p.links = append(p.links, link{at: at + k.queueOffset, kind: linkQueue})
	}
	if k.services != nil {
		header = p.addServices(k.services, at, header)
	}
	if indirect {
		return p.addIndirect(k, &c.Launch, at, header)
	}
	if c.Launch.Cooperative {
		return p.addCooperative(k, &c.Launch, at, header)
	}
	p.args = p.args[:at+k.usedBytes]
	p.addDispatch(k, &c.Launch, at, header)
	return nil
}

// commandHeader returns a command's barrier bit and fences.
//
// The barrier bit only orders: it is the fences that make data visible. These stay
// within the GPU. The queue widens a submission's first acquire when others may have
// written, and its last release when it signals.
func commandHeader(barrier bool) aql.Header {
	header := aql.Header(0).WithAcquire(aql.ScopeAgent).WithRelease(aql.ScopeAgent)
	if barrier {
		header |= aql.Barrier
	}
	return header
}

// reserveArgs returns the offset of size more bytes of args, all zero.
func (p *program) reserveArgs(size, align uint32) uint32 {
	old := len(p.args)
	at := (uint32(old) + align - 1) &^ (align - 1)
	p.extent, p.align = max(p.extent, at+size), max(p.align, align)
	p.args = slices.Grow(p.args, int(at+size)-old)[:at+size]
	clear(p.args[old:])
	return at
}

func (p *program) put(at uint32, value uint64) { binary.LittleEndian.PutUint64(p.args[at:], value) }

func (p *program) putRange(at uint32, r *hal.Range) {
	if r.Buffer != nil {
		p.put(at, r.Address)
	} else {
		p.slots = append(p.slots, slotPatch{at: at, slot: uint32(r.Slot), offset: uint64(r.Offset)})
	}
}

// addDispatch appends the packet for a kernel whose arguments are at an offset.
func (p *program) addDispatch(k *kernel, launch *hal.Launch, at uint32, header aql.Header) *aql.Dispatch {
	p.packets = append(p.packets, aql.Packet{})
	packet := p.packets[len(p.packets)-1].Dispatch()
	packet.Header = header | aql.NewHeader(aql.TypeDispatch, uint16(launch.Dimensions))
	k.describe(packet, p.gpu, launch)
	describeGrid(packet, launch)
	packet.KernargAddress = uint64(at)
	if packet.PrivateSegmentSize != 0 {
		p.scratch = append(p.scratch, hsa.ScratchUseOf(packet, k.lanes(), launch.Indirect.Length != 0))
	}
	if k.services != nil && k.services.PrintBuffer != nil {
		p.prints = append(p.prints, printingDispatch{len(p.packets) - 1, k.services.Formats})
	}
	return packet
}

// addIndirect appends a dispatch that waits, with an invalid header, for a small
// kernel before it to read the workgroup counts and fill them in.
func (p *program) addIndirect(k *kernel, launch *hal.Launch, at uint32, header aql.Header) error {
	kernels, err := p.device.blits.load(p.device)
	if err != nil {
		return err
	}
	// The packet processor reads what the small kernel writes, and is outside the GPU's caches.
	small := p.addBlit(kernels.indirect, 1, 1, header.WithRelease(aql.ScopeSystem))
	packet := p.addDispatch(k, launch, at, header.WithAcquire(aql.ScopeSystem)|aql.Barrier)
	p.hasIndirect = true
	p.putRange(small, &launch.Indirect)
	p.links = append(p.links, link{at: small + wordBytes, kind: linkPacket, value: uint32(p.place(len(p.packets) - 1))})
	for axis, offset := range k.countOffsets {
		if offset != absent {
			p.links = append(p.links, link{at: small + uint32(2+axis)*wordBytes, kind: linkArgs, value: at + offset})
		}
	}
	most := &p.device.info.Limits.Groups
	p.putWords(small, 5, uint64(packet.Header), uint64(aql.NewHeader(aql.TypeBarrierAnd, 0)|aql.Barrier), uint64(most[1]), uint64(most[2]))
	packet.Header = aql.NewHeader(aql.TypeInvalid, 0)
	return nil
}
