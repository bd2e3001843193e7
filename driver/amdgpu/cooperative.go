package amdgpu

import (
	"context"
	"errors"
	"math"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// A cooperative dispatch runs on its GPU's one cooperative queue, which the whole process shares.
// Its own queue signals a goroutine when it gets there, and waits. Only then does the goroutine pass
// it on. Were the shared queue to wait instead, one that is held up or lost would block all others.

var _ hal.CooperativeFunction = (*kernel)(nil)

// MaxCooperativeGroups implements [hal.CooperativeFunction]. As in HIP, it is the occupancy of all compute units.
func (k *kernel) MaxCooperativeGroups(groupItems, sharedBytes uint32) (int, error) {
	// scratchSlotsPerUnit is how many waves of a compute unit can have scratch, as Linux reports for every chip.
	const scratchSlotsPerUnit = 32
	o, err := k.Occupancy(groupItems, sharedBytes)
	if k.info.PrivateBytes != 0 && o.Groups != 0 {
		o.Groups = min(o.Groups, scratchSlotsPerUnit*o.ComputeUnits/(o.Waves/o.Groups))
	}
	units := math.MaxInt
	for i := range k.device.gpus {
		units = min(units, k.device.gpus[i].ComputeUnits)
	}
	return o.Groups * (units / o.ComputeUnits), err
}

// cooperativeDispatch is a packet of a program that must run on the cooperative queue, after start.
type cooperativeDispatch struct {
	packet int
	start  aql.Packet
}

// addCooperative is addDispatch for a cooperative launch.
func (p *program) addCooperative(k *kernel, launch *hal.Launch, at uint32, header aql.Header) error {
	d := p.device
	kernels, err := d.blits.load(d)
	if err != nil {
		return err
	}
	gridInfo, err := d.gpus[p.gpu].cooperative.prepare()
	if err != nil {
		return err
	}
	if k.gridInfoOffset != absent {
		p.put(at+k.gridInfoOffset, gridInfo)
	}
	groups := uint64(launch.Groups[0]) * uint64(launch.Groups[1]) * uint64(launch.Groups[2])
	p.putWords(p.addBlit(kernels.startGrid, 1, 1, header), 0, gridInfo, groups, uint64(flag(d.chip.SyncsGridByGWS)))
	last := len(p.packets) - 1
	p.cooperative, p.packets = append(p.cooperative, cooperativeDispatch{last, p.packets[last]}), p.packets[:last]
	p.addDispatch(k, launch, at, header|aql.Barrier)
	return nil
}

// forwarder passes one queue's cooperative dispatches on.
type forwarder struct {
	handoff[gridLaunch]
	queue *queue
	// running is the waiter of the launch that has been passed on and has not ended, or 0.
	running atomic.Uint64
}

// gridLaunch is a cooperative dispatch that is ready for the GPU, with the kernel that starts its barrier.
type gridLaunch struct {
	start, dispatch aql.Packet
	// waiter is the index of the packet with which its own queue waits for it.
	waiter uint64
}

// startForwarder gives q one, unless it has.
func (q *queue) startForwarder() error {
	switch {
	case q.forwarder != nil:
		return nil
	case q.isMasked:
		return &hal.UnsupportedError{Feature: "a cooperative launch on a queue with a mask of compute units"}
	}
	f := &forwarder{queue: q}
	if err := f.allocate(q.device); err != nil {
		return errors.Join(err, f.holdings.release())
	}
	q.mu.Lock()
	q.forwarder = f
	q.mu.Unlock()
	f.start(f.forward, func(err error) {
		if q.device.err() == nil {
			q.fail(f.faultFor(err))
		}
	})
	return nil
}

// faultFor returns what the failure of a launch means to the forwarder's queue.
func (f *forwarder) faultFor(err error) *hal.FaultError {
	reported, ok := errors.AsType[*hal.FaultError](err)
	if !ok {
		return &hal.FaultError{Kind: hal.FaultQueue, Detail: "a cooperative launch: " + err.Error()}
	}
	fault := *reported
	fault.Confined = fault.Confined && f.queue.isDedicated
	return &fault
}

// writeCooperative is [queue.write] for a cooperative dispatch, for which the queue gets two packets.
// If it is timed, the completion signal is its stopwatch. mu is held.
func (q *queue) writeCooperative(header aql.Header, l gridLaunch, kernargs, completion uint64, timed bool) {
	l.start.Dispatch().KernargAddress += kernargs
	l.dispatch.Dispatch().KernargAddress += kernargs
	if timed {
		l.dispatch.Completion, completion = completion, 0
	}
	l.waiter = q.written + 1
	wait := q.forwarder.expect(l)
	barrier := aql.NewHeader(aql.TypeBarrierAnd, 0) | aql.Barrier
	q.write(barrier.WithAcquire(header.Acquire()).WithRelease(aql.ScopeAgent), &aql.Packet{}, 0, q.forwarder.reached.cell.Handle())
	q.write(barrier.WithRelease(header.Release()), &wait, 0, completion)
}

// forward runs a dispatch that the queue has come to.
func (f *forwarder) forward(ctx context.Context, l gridLaunch, gate hsa.Signal) error {
	f.running.Store(l.waiter)
	g := &f.queue.device.gpus[f.queue.single.gpu]
	ctx, guard := newTrapGuard(ctx, gate)
	defer guard.stop(nil)
	if g.CooperativeTrapAborts {
		f.queue.guard.Store(guard)
	}
	if err := g.cooperative.run(ctx, l, gate, guard.unstoppable); err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	f.running.Store(0)
	f.queue.guard.Store(nil)
	return nil
}

// close stops a dispatch that is running, and drops the others. The forwarder may be nil.
func (f *forwarder) close() error {
	if f == nil {
		return nil
	}
	return f.handoff.close()
}
