package amdgpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// concurrentDMA bounds the calls of CopyDMA in progress on one GPU, and so the threads
// that wait for them. Two keep both directions of a link busy.
const concurrentDMA = 2

var errEngineHeld = fmt.Errorf("%w: the DMA engine is waiting for a queue's work", hal.ErrQueueFull)

// engine is the DMA engine for one direction of a GPU's link. It runs copies in order,
// so one that waits there for a queue's work would hold up all that come after it.
type engine struct {
	mu sync.Mutex
	// The engine may be waiting for waiter's work, until awaited opens.
	waiter  *queue
	awaited *gate
}

// enginePair is a GPU's two engines.
type enginePair struct{ toDevice, toHost engine }

// enginePairs holds that of each agent. A runtime with DMA is one for the whole process, so
// all devices on a GPU share its engines.
var enginePairs struct {
	mu      sync.Mutex
	byAgent map[uint64]*enginePair
}

func enginesOf(agent uint64) *enginePair {
	enginePairs.mu.Lock()
	defer enginePairs.mu.Unlock()
	if enginePairs.byAgent == nil {
		enginePairs.byAgent = make(map[uint64]*enginePair)
	}
	if enginePairs.byAgent[agent] == nil {
		enginePairs.byAgent[agent] = new(enginePair)
	}
	return enginePairs.byAgent[agent]
}

// engineFor returns the engine that the runtime will choose for a copy.
func (p *enginePair) engineFor(target, source hal.Range) *engine {
	// One side may be a kernel's variable, which is no memory of the runtime's.
	to, isMemory := hal.Extension[hsa.Memory](target.Buffer)
	if isMemory && to.GPU() < 0 {
		return &p.toHost
	}
	if from, isMemory := hal.Extension[hsa.Memory](source.Buffer); isMemory && from.GPU() >= 0 {
		return &p.toHost
	}
	return &p.toDevice
}

// start gives the engine a copy, or returns errEngineHeld if that would wait for the work of a
// queue other than q. The copy waits for q's own work until awaited opens. Either may be nil.
func (e *engine) start(runtime hsa.Runtime, c hsa.Copy, q *queue, awaited *gate) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.awaited != nil && e.waiter != q && !e.awaited.isOpen() {
		return errEngineHeld
	}
	if err := runtime.CopyDMA(c); err != nil {
		return err
	}
	if awaited != nil {
		e.waiter, e.awaited = q, awaited
	}
	return nil
}

// forget comes before an open gate is put to another use.
func (e *engine) forget(g *gate) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.awaited == g {
		e.waiter, e.awaited = nil, nil
	}
}

// gpuDMA is a device's use of one GPU's engines.
type gpuDMA struct {
	*enginePair
	// idle holds a counter, made on first use, for each call of CopyDMA that may be in progress.
	idle chan *counter
}

func newGPUDMA(agent uint64) gpuDMA {
	idle := make(chan *counter, concurrentDMA)
	for range concurrentDMA {
		idle <- nil
	}
	return gpuDMA{enginePair: enginesOf(agent), idle: idle}
}

func (g *gpuDMA) close() error {
	var errs []error
	for range concurrentDMA {
		if c := <-g.idle; c != nil {
			errs = append(errs, c.close(false))
		}
	}
	return errors.Join(errs...)
}

// newCopy describes a copy on one of the device's GPUs to the runtime.
func (d *device) newCopy(gpu int, target, source hal.Range, done hsa.Signal) hsa.Copy {
	return hsa.Copy{GPU: d.gpus[gpu].index, Target: target.Address, Source: source.Address, Size: target.Length, Done: done, OnError: d.lose}
}

// CopyDMA implements [hal.DMACopier].
func (d *device) CopyDMA(ctx context.Context, gpu int, target, source hal.Range) (err error) {
	dma := &d.gpus[gpu].dma
	var done *counter
	select {
	case done = <-dma.idle:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { dma.idle <- done }()
	if err := d.err(); err != nil {
		return err
	}
	if done == nil {
		if done, err = d.newCounter(); err != nil {
			return err
		}
	}
	next := done.count() + 1
	if err := dma.engineFor(target, source).start(d.runtime, d.newCopy(gpu, target, source, done.signal), nil, nil); err != nil {
		return err
	}
	// An engine cannot be stopped, so the memory must be kept until it has finished.
	err = done.wait(context.WithoutCancel(ctx), next, func() error {
		if d.halted.Load() {
			return d.err()
		}
		return nil
	})
	return cmp.Or(err, d.err())
}
