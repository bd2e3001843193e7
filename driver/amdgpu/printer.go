package amdgpu

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hostcall"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// printer serves the buffered printf of one queue's kernels. After each dispatch that may have
// printed, the queue signals the printer's goroutine and waits for it to empty the buffer.
// So the text is out before any later signal, and every dispatch has the whole buffer.
type printer struct {
	device *device
	buffer hostcall.PrintBuffer
	// address is that of the buffer.
	address uint64
	// ended counts the dispatches that have ended.
	ended *counter
	// The queue waits at each of gates in turn, so that one can be shut while it stands at the other.
	gates    [2]hsa.Signal
	holdings holdings

	cancel   context.CancelFunc
	draining sync.WaitGroup

	mu sync.Mutex // guards what follows
	// pending has the formats of each dispatch that has not been drained, oldest first.
	pending   []*hostcall.Formats
	submitted uint64
}

// printingDispatch is a packet of a program, after which the buffer must be drained.
type printingDispatch struct {
	packet  int
	formats *hostcall.Formats
}

// drainPackets is how many packets that takes.
const drainPackets = 2

// A barrier packet waits for a signal to be zero.
const gateOpen, gateShut = 0, 1

func (d *device) startPrinter(gpu int) (*printer, error) {
	p := &printer{device: d}
	if err := p.allocate(&d.gpus[gpu]); err != nil {
		return nil, errors.Join(fmt.Errorf("preparing for a kernel's printf: %w", err), p.holdings.release())
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	p.draining.Go(func() {
		if err := p.drain(ctx); ctx.Err() == nil {
			d.failService(err)
		}
	})
	return p, nil
}

func (p *printer) allocate(g *gpu) (err error) {
	d := p.device
	if p.ended, err = d.newCounter(); err != nil {
		return err
	}
	p.holdings.add(func() error { return p.ended.close(false) })
	for i := range p.gates {
		if p.gates[i], err = d.runtime.NewSignal(gateShut, false); err != nil {
			return err
		}
		p.holdings.add(p.gates[i].Close)
	}
	// The GPU caches this memory, so its atomic operations need nothing of the bus.
	request := hsa.Request{Pool: hsa.CoarseHost, GPU: g.index, Size: hostcall.PrintBufferSize}
	memory, err := d.allocateLent(&p.holdings, request, []int{g.index}, false)
	if err != nil {
		return err
	}
	p.address, p.buffer = memory.Address(), memory.Bytes()[:request.Size]
	p.buffer.Init()
	return nil
}

// writeDrain writes the packets that follow a printing dispatch. mu is held.
func (q *queue) writeDrain(formats *hostcall.Formats) {
	header := aql.NewHeader(aql.TypeBarrierAnd, 0) | aql.Barrier
	var wait aql.Packet
	wait.BarrierSignals().Signals[0] = q.printer.expect(formats).Cell().Handle()
	q.write(header.WithRelease(aql.ScopeSystem), &aql.Packet{}, 0, q.printer.ended.cell.Handle())
	q.write(header, &wait, 0, 0)
}

// expect notes one more dispatch, and returns the gate that opens once its text is out.
func (p *printer) expect(formats *hostcall.Formats) hsa.Signal {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending, p.submitted = append(p.pending, formats), p.submitted+1
	return p.gates[p.submitted%2]
}

func (p *printer) takeOldest() (formats *hostcall.Formats) {
	p.mu.Lock()
	defer p.mu.Unlock()
	formats, p.pending = p.pending[0], p.pending[1:]
	return formats
}

// drain empties the buffer after each dispatch, until it fails or ctx ends.
func (p *printer) drain(ctx context.Context) error {
	// The kernel has ended, so only the device's Close can tell of a writer's error.
	emit := func(text []byte) { _ = p.device.output.print(ctx, text) }
	for n := uint64(1); ; n++ {
		if err := p.ended.Wait(ctx, n); err != nil {
			return err
		}
		if err := p.buffer.Drain(p.takeOldest(), emit); err != nil {
			return err
		}
		p.gates[(n+1)%2].Store(gateShut)
		p.gates[n%2].Store(gateOpen)
	}
}

func (p *printer) close() error {
	p.cancel()
	p.draining.Wait()
	return p.holdings.release()
}
