package amdgpu

import (
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hostcall"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// printer serves the buffered printf of one queue's kernels. After each dispatch that may have
// printed, the queue signals the printer's goroutine and waits for it to empty the buffer.
// So the text is out before any later signal, and every dispatch has the whole buffer.
type printer struct {
	handoff[*hostcall.Formats]
	device *device
	buffer hostcall.PrintBuffer
	// address is that of the buffer.
	address uint64
}

// printingDispatch is a packet of a program, after which the buffer must be drained.
type printingDispatch struct {
	packet  int
	formats *hostcall.Formats
}

// drainPackets is how many packets that takes.
const drainPackets = 2

func (d *device) startPrinter(gpu int) (*printer, error) {
	p := &printer{device: d}
	err := p.allocate(d)
	if err == nil {
		err = p.allocateBuffer(&d.gpus[gpu])
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("preparing for a kernel's printf: %w", err), p.holdings.release())
	}
	p.start(p.drain, d.failService)
	return p, nil
}

func (p *printer) allocateBuffer(g *gpu) error {
	// The GPU caches this memory, so its atomic operations need nothing of the bus.
	request := hsa.Request{Pool: hsa.CoarseHost, GPU: g.index, Size: hostcall.PrintBufferSize}
	memory, err := p.device.allocateLent(&p.holdings, request, []int{g.index}, false)
	if err != nil {
		return err
	}
	p.address, p.buffer = memory.Address(), memory.Bytes()[:request.Size]
	p.buffer.Init()
	return nil
}

// writeDrain writes the packets that follow a printing dispatch. mu is held.
func (q *queue) writeDrain(formats *hostcall.Formats) {
	header, wait := aql.NewHeader(aql.TypeBarrierAnd, 0)|aql.Barrier, q.printer.expect(formats)
	q.write(header.WithRelease(aql.ScopeSystem), &aql.Packet{}, 0, q.printer.reached.cell.Handle())
	q.write(header, &wait, 0, 0)
}

// drain empties the buffer after a dispatch.
func (p *printer) drain(ctx context.Context, formats *hostcall.Formats, gate hsa.Signal) error {
	// The kernel has ended, so only the device's Close can tell of a writer's error.
	err := p.buffer.Drain(formats, func(text []byte) { _ = p.device.output.print(ctx, text) })
	if err == nil {
		gate.Store(gateOpen)
	}
	return err
}
