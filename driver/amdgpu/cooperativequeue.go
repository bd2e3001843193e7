package amdgpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// gridInfoBytes is the size of what the kernel start_grid writes.
const gridInfoBytes = 6 * wordBytes

// cooperativeQueue is a device's use of one GPU's cooperative queue, for one launch at a time.
type cooperativeQueue struct {
	device *device
	gpu    *gpu

	mu sync.Mutex // guards the next two
	// gridInfo is the address of the memory in which a launch counts at its barriers, once it is prepared.
	gridInfo uint64
	holdings holdings

	// turn holds a token while a launch runs, whose goroutine then has the rest to itself.
	turn chan struct{}
	// hardware and ended are nil from when a launch has failed until the next.
	hardware hsa.Queue
	// ended counts the launches that have ended, of so many started.
	ended   *counter
	started uint64
}

// prepare makes what the first launch needs, and returns gridInfo.
func (c *cooperativeQueue) prepare() (gridInfo uint64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gridInfo != 0 {
		return c.gridInfo, nil
	}
	request := hsa.Request{Pool: hsa.CoarseDevice, GPU: c.gpu.index, Size: gridInfoBytes}
	memory, err := c.device.allocateLent(&c.holdings, request, []int{c.gpu.index}, false)
	if err == nil {
		err = c.connect()
	}
	if err != nil {
		return 0, errors.Join(fmt.Errorf("preparing for cooperative launches: %w", err), c.close())
	}
	c.gridInfo, c.turn = memory.Address(), make(chan struct{}, 1)
	return c.gridInfo, nil
}

// connect makes those of ended and hardware that are missing.
func (c *cooperativeQueue) connect() (err error) {
	d := c.device
	if c.ended == nil {
		if c.ended, err = d.newCounter(); err != nil {
			return err
		}
		c.started = 0
	}
	if c.hardware == nil {
		// A fault ends the wait for the launch, whose own queue then decides what is lost.
		c.hardware, err = d.runtime.NewQueue(hsa.QueueConfig{
			QueueConfig: hal.QueueConfig{GPU: c.gpu.index, Dedicated: true},
			Cooperative: true, Packets: cooperativePackets, OnError: c.ended.confine, Reclaim: d.reclaim,
		})
	}
	return err
}

// cooperativePackets is a ring with room for the launches of many devices.
const cooperativePackets = 256

// run runs a launch when it is its turn, and opens the gate after it. If it fails or ctx ends,
// the GPU is done with the launch all the same. It closes unstoppable if it has to wait for that.
func (c *cooperativeQueue) run(ctx context.Context, l gridLaunch, gate hsa.Signal, unstoppable chan<- struct{}) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.ended != nil && c.ended.fault.Load() != nil { // It was a launch of another device that failed.
		if err := c.disconnect(); err != nil {
			return err
		}
	}
	if err := cmp.Or(ctx.Err(), c.device.err(), c.connect()); err != nil {
		return err
	}
	if err := c.submit(ctx, l, gate); err != nil {
		return err
	}
	if err := c.ended.Wait(ctx, c.started); err != nil {
		return errors.Join(err, c.stop(unstoppable))
	}
	return nil
}

// submit writes a launch's packets. This queue has seen none of the fences of the launch's own, so its are the widest.
func (c *cooperativeQueue) submit(ctx context.Context, l gridLaunch, gate hsa.Signal) error {
	barrier := aql.NewHeader(aql.TypeBarrierAnd, 0)
	l.start.Header = l.start.Header.WithAcquire(aql.ScopeSystem)
	l.dispatch.Header = l.dispatch.Header.WithAcquire(aql.ScopeSystem).WithRelease(aql.ScopeSystem)
	packets := [...]aql.Packet{
		l.start, l.dispatch, {Header: barrier, Completion: gate.Cell().Handle()}, {Header: barrier, Completion: c.ended.cell.Handle()},
	}
	ring, descriptor := c.hardware.Ring(), c.hardware.Descriptor()
	first, ok := descriptor.Claim(uint64(len(packets)))
	for ; !ok; first, ok = descriptor.Claim(uint64(len(packets))) {
		if err := cmp.Or(ctx.Err(), c.ended.err()); err != nil {
			return err
		}
		nap()
	}
	for i, p := range packets {
		slot := &ring[(first+uint64(i))%uint64(len(ring))]
		slot.Body, slot.Completion = p.Body, p.Completion
		slot.Publish(p.Header | aql.Barrier)
	}
	c.started++
	c.hardware.Doorbell(first + uint64(len(packets)) - 1)
	return nil
}

// stop ends the latest launch by destroying the queue. If another user keeps that alive, it can only wait.
func (c *cooperativeQueue) stop(unstoppable chan<- struct{}) error {
	id := c.hardware.Descriptor().ID
	err := c.hardware.Close()
	c.hardware = nil
	if err == nil && c.device.err() == nil {
		if err = c.connect(); err == nil && c.hardware.Descriptor().ID == id {
			close(unstoppable)
			_ = c.ended.Wait(context.Background(), c.started) // A fault ends the launch too.
		}
	}
	return errors.Join(err, c.disconnect())
}

func (c *cooperativeQueue) disconnect() (err error) {
	if c.hardware != nil {
		err = c.hardware.Close()
	}
	if c.ended != nil {
		err = errors.Join(err, c.ended.close(false))
	}
	c.hardware, c.ended = nil, nil
	return err
}

func (c *cooperativeQueue) close() error { return errors.Join(c.disconnect(), c.holdings.release()) }
