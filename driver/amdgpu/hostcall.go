package amdgpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hostcall"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// A wave adds one to the doorbell, and a runtime only waits for a signal to fall. So the
// doorbell is armed with the largest value, from which it wraps around to a negative one.
const armedDoorbell = math.MaxInt64

// hostcallServer answers the hostcalls of one queue's kernels. Its goroutine sleeps until a
// wave interrupts. That wave waits for its answer, so no call outlasts its dispatch.
type hostcallServer struct {
	hostcall.Server
	device *device
	// address is that of the buffer.
	address  uint64
	doorbell hsa.Signal
	holdings holdings

	cancel  context.CancelFunc
	serving sync.WaitGroup
}

func (q *queue) startHostcalls(gpu int) (*hostcallServer, error) {
	d := q.device
	s := &hostcallServer{device: d}
	if err := s.allocate(gpu); err != nil {
		return nil, errors.Join(fmt.Errorf("preparing for a kernel's printf, assert or malloc: %w", err), s.holdings.release())
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.Heap, s.cancel = &d.gpus[gpu].heap, cancel
	s.Print = func(text []byte) error {
		err := d.output.print(ctx, text)
		if s.Assertion() != nil {
			q.guard.Load().intercept(ctx)
		}
		return err
	}
	s.serving.Go(func() {
		if err := s.serve(ctx); err != nil {
			d.failService(err)
		}
	})
	return s, nil
}

func (s *hostcallServer) allocate(gpu int) (err error) {
	d, g := s.device, &s.device.gpus[gpu]
	if s.doorbell, err = d.runtime.NewSignal(armedDoorbell, true); err != nil {
		return err
	}
	s.holdings.add(s.doorbell.Close)
	cell := s.doorbell.Cell()
	d.lend(&s.holdings, hsa.Loan{Address: cell.Handle(), Size: aql.SignalBytes, Shared: true})
	if cell.MailboxAddress != 0 {
		d.lend(&s.holdings, hsa.Loan{Address: cell.MailboxAddress, Size: wordBytes, Shared: true})
	}
	waves := g.ComputeUnits * cmp.Or(d.info.Hardware[gpu].WavesPerCU, int(d.chip.SaveArea.WavesPerCU))
	request := hsa.Request{Pool: hsa.KernargHost, GPU: g.index, Size: hostcall.BufferSize(waves)}
	memory, err := d.allocateLent(&s.holdings, request, []int{g.index}, true)
	if err != nil {
		return err
	}
	s.address = memory.Address()
	s.Buffer = hostcall.NewBuffer(memory.Bytes()[:request.Size], s.address, cell.Handle())
	return nil
}

func (s *hostcallServer) serve(ctx context.Context) error {
	rung := []hsa.Below{{Signal: s.doorbell, Value: 0}}
	for {
		// Arming before looking means that no call is missed, and neither is closing.
		s.doorbell.Cell().Store(armedDoorbell)
		if ctx.Err() != nil {
			return nil
		}
		if err := s.Serve(); err != nil {
			return err
		}
		if err := s.device.runtime.Wait(rung); err != nil {
			return err
		}
	}
}

func (s *hostcallServer) close() error {
	s.cancel()
	s.doorbell.Store(-1)
	s.serving.Wait()
	return s.holdings.release()
}

// withAssertion adds to a trap the failed assertion that one of the queue's kernels has reported.
func (q *queue) withAssertion(fault *hal.FaultError) *hal.FaultError {
	server := q.hostcalls.Load()
	if server == nil || fault.Kind != hal.FaultTrap || server.Assertion() == nil {
		return fault
	}
	explained := *fault
	explained.Assertion = server.Assertion()
	explained.Detail = explained.Assertion.String()
	return &explained
}
