package transfer

import (
	"context"
	"errors"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/timeline"
)

// Route chooses who does op, a client's copy on a GPU: a kernel, a DMA engine in the order of
// the client's hardware queue, or a host operation.
func (m *Mover) Route(op *sched.Op, gpu int) {
	if op.Command.Op != hal.OpCopy {
		return
	}
	to, from := op.Accesses[0].Span, op.Accesses[1].Span
	if engineGPU, ok := m.dmaGPU(to, from); ok && engineGPU == gpu && m.ordersDMA(op.Client) {
		op.DMA = true
		m.log("copy", "dma", to.Length)
		return
	}
	m.routeByHost(op, gpu)
}

// ordersDMA reports whether an engine may wait for c's work. A dedicated queue's may never end.
func (m *Mover) ordersDMA(c *sched.Client) bool {
	return m.device.Info.Capabilities.Has(hal.CapOrderedDMA) && c != nil && !c.Queue().Dedicated()
}

// routeByHost turns op, a copy on a GPU, into a host operation if a DMA engine should
// do it, or if that GPU cannot reach both sides.
func (m *Mover) routeByHost(op *sched.Op, gpu int) {
	to, from, client := op.Accesses[0].Span, op.Accesses[1].Span, op.Client
	route := "kernel"
	switch engineGPU, ok := m.dmaGPU(to, from); {
	case ok:
		route, op.HostName = "dma", "copy (DMA)"
		op.Host = func(ctx context.Context) error { return m.copyByEngine(ctx, engineGPU, to, from) }
	case to.Memory.AccessibleBy&from.Memory.AccessibleBy&(1<<gpu) == 0:
		route, op.HostName = "staged", "copy (staged)"
		op.Host = func(ctx context.Context) error { return m.copyThroughHost(ctx, client, to, from) }
	}
	m.log("copy", route, to.Length)
}

// dmaGPU returns the GPU whose engine should do a copy, if any.
func (m *Mover) dmaGPU(to, from core.Span) (int, bool) {
	if m.dma == nil || to.Length < m.config.DMAThreshold {
		return 0, false
	}
	device, host := to.Memory, from.Memory
	if device.Type == hal.HostPinned {
		device, host = host, device
	}
	return device.GPU, device.Type == hal.DeviceLocal && device.Pages == nil && host.Type == hal.HostPinned
}

// copyByEngine copies outside the queues. If the engine is waiting for some queue's work,
// a kernel copies instead, on a queue that is not.
func (m *Mover) copyByEngine(ctx context.Context, gpu int, to, from core.Span) error {
	err := m.device.WithRoom(func() error { return m.dma.CopyDMA(ctx, gpu, to.Range(), from.Range()) })
	if !errors.Is(err, hal.ErrQueueFull) {
		return err
	}
	m.log("copy", "kernel", to.Length)
	done := timeline.Point{Timeline: new(timeline.Timeline), Value: 1}
	op := new(sched.Op)
	op.Reset()
	op.Device, op.Signals = m.device, []timeline.Point{done}
	op.CopySpans(to, from)
	if err := m.scheduler.SubmitTransfer(ctx, gpu, op); err != nil {
		return err
	}
	return done.Wait(ctx)
}
