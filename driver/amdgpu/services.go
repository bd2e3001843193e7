package amdgpu

import (
	"errors"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/codeobject/support"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// useServices notes what k may ask of the host, unless that is nil or the device cannot serve it.
func (k *kernel) useServices(d *device, s *support.Services) error {
	if s == nil {
		return nil
	}
	for i := range d.gpus {
		if g := &d.gpus[i]; s.Hostcall != nil && g.NoHostAtomics {
			return &hal.UnsupportedError{
				Feature: "hostcall (printf, assert or malloc) on the GPU at " + g.PCI,
				Need:    "a slot with PCIe atomics, or compiling with -mprintf-kind=buffered and -DNDEBUG",
			}
		}
	}
	k.services, k.isPlain = s, false
	return nil
}

// addServices points the hidden arguments of a dispatch, whose arguments are at an offset,
// at the memory for its printf, assert and malloc. It returns the header that the dispatch needs.
func (p *program) addServices(s *support.Services, at uint32, header aql.Header) aql.Header {
	if s.Hostcall != nil {
		p.links, p.callsHost = append(p.links, link{at: at + s.Hostcall.Offset, kind: linkHostcall}), true
	}
	if s.Heap != nil {
		p.put(at+s.Heap.Offset, p.device.gpus[p.gpu].heap.stateAddress())
	}
	if s.PrintBuffer != nil {
		p.links = append(p.links, link{at: at + s.PrintBuffer.Offset, kind: linkPrintBuffer})
		return header.WithAcquire(aql.ScopeSystem) // The host has emptied the buffer.
	}
	return header
}

// startServices starts those that p is the first on this queue to need.
func (q *queue) startServices(p *program) error {
	if p.callsHost && q.hostcalls.Load() == nil {
		server, err := q.startHostcalls(p.gpu)
		if err != nil {
			return err
		}
		q.hostcalls.Store(server)
	}
	if len(p.prints) == 0 || q.printer != nil {
		return nil
	}
	var err error
	q.printer, err = q.device.startPrinter(p.gpu)
	return err
}

// stopServices is called once the queue's kernels have stopped.
func (q *queue) stopServices() (err error) {
	if server := q.hostcalls.Load(); server != nil {
		err = server.close()
	}
	if q.printer != nil {
		err = errors.Join(err, q.printer.close())
	}
	return err
}

// failService loses the device, since waves or packets wait for an answer that will not come.
// If a fault was the cause, that one is kept.
func (d *device) failService(cause error) {
	d.lose(&hal.FaultError{Kind: hal.FaultHostcall, Detail: cause.Error()})
}

// holdings are what a service must give back.
type holdings []func() error

func (h *holdings) add(release func() error) { *h = append(*h, release) }

// release gives all of them back, the last first.
func (h *holdings) release() (err error) {
	for ; len(*h) > 0; *h = (*h)[:len(*h)-1] {
		err = errors.Join(err, (*h)[len(*h)-1]())
	}
	return err
}

// lend announces memory that kernels use without the application giving it to them.
func (d *device) lend(h *holdings, loan hsa.Loan) {
	if watcher, ok := d.runtime.(hsa.LoanWatcher); ok {
		end := watcher.WatchLoan(loan)
		h.add(func() error { end(); return nil })
	}
}

// allocateLent returns such memory, which h then owns. Shared is that of [hsa.Loan].
func (d *device) allocateLent(h *holdings, request hsa.Request, gpus []int, shared bool) (hsa.Memory, error) {
	memory, err := d.allocate(request, gpus)
	if err != nil {
		return nil, err
	}
	h.add(memory.Close)
	d.lend(h, hsa.Loan{Address: memory.Address(), Size: uint64(request.Size), Shared: shared})
	return memory, nil
}
