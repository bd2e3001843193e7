package isa

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/race"
)

// Processor executes kernels for one GPU address space. It is safe for
// concurrent use, and holds no goroutine between calls.
type Processor struct {
	chip    chip.Chip
	decoder func() (*decode.Decoder, error)
	code    atomic.Pointer[codeCache]
	slots   slotTable
}

// NewProcessor returns a processor for the chip. It can run kernels only if the chip has an ISA.
func NewProcessor(c chip.Chip) *Processor {
	p := &Processor{chip: c, decoder: lazyDecoder(c)}
	p.code.Store(newCodeCache())
	return p
}

// InvalidateCode forgets the instructions decoded from [addr, addr+size), as an
// instruction cache invalidation does. Until then, code that has changed in
// memory still runs as it was. It is cheap when the range holds no code.
func (p *Processor) InvalidateCode(addr, size uint64) {
	if p.code.Load().overlaps(addr, size) {
		p.code.Store(newCodeCache())
	}
}

// Run executes a dispatch and returns when all its wavefronts have stopped. The
// error is a [*Fault], or the context's cause if that ended the kernel. Run keeps
// no reference to launch.
func (p *Processor) Run(ctx context.Context, launch *Launch) error {
	d := dispatches.Get()
	defer dispatches.Put(d)
	*d = dispatch{processor: p, launch: *launch, code: p.code.Load(), cancelled: ctx.Done(), recorded: recorders.Get()}
	k := d.newWorker()
	if fault := d.prepare(k); fault != nil {
		d.stop(fault)
	} else {
		k.work()
	}
	k.retire()
	d.extraWorkers.Wait()
	if launch.Shootdown != nil {
		launch.Shootdown.Allow(false)
	}
	if launch.Footprint != nil {
		launch.Footprint.Accesses = d.recorded.drain(launch.Footprint.Accesses[:0])
	}
	if launch.Locator != nil {
		*launch.Locator = d.locator()
	}
	recorders.Put(d.recorded)
	fault, stopped := d.held.settle(d.fault), d.stopped.Load()
	*d = dispatch{}
	switch {
	case fault != nil:
		return fault
	case stopped:
		return context.Cause(ctx)
	}
	return nil
}

// dispatch is what the workers of one Run share.
type dispatch struct {
	processor *Processor
	launch    Launch
	code      *codeCache
	cancelled <-chan struct{}

	decoder       *decode.Decoder
	detector      *race.Detector // or nil, unless races are checked
	program       program
	userRegisters [maxLanes]uint32
	groups        [3]uint64
	groupCount    uint64
	maxResident   uint64 // workgroups
	slotSize      uint64 // bytes of scratch for each wave, or 0 if the kernel uses none

	entry        atomic.Pointer[avx2.Program] // of the kernel's first block, once it is known
	nextGroup    atomic.Uint64
	workers      atomic.Int32
	residents    atomic.Int64
	stopped      atomic.Bool
	extraWorkers sync.WaitGroup
	held         heldFinding
	stall        stall

	mu       sync.Mutex // guards the next two
	fault    *Fault
	recorded *recorder // the accesses of the workers that have retired
}

// prepare reads and checks the kernel descriptor, and works out what all workgroups share.
func (d *dispatch) prepare(k *worker) *Fault {
	var err error
	if d.decoder, err = d.processor.decoder(); err != nil {
		return &Fault{Kind: FaultLaunch, Err: err}
	}
	l := &d.launch
	var raw [descriptorSize]byte
	if fault := k.copyMemory(raw[:], l.Descriptor, access.Read); fault != nil {
		fault.Err = errDescriptor
		return fault
	}
	d.program = parseDescriptor(&d.processor.chip, l.Descriptor, &raw)
	if err := d.program.validate(l, d.processor.chip.LDSBytes); err != nil {
		return &Fault{Kind: FaultLaunch, Err: err}
	}
	d.groupCount = 1
	for axis, size := range l.Workgroup {
		var overflow uint64
		d.groups[axis] = (uint64(l.Grid[axis]) + uint64(size) - 1) / uint64(size)
		overflow, d.groupCount = bits.Mul64(d.groupCount, d.groups[axis])
		if overflow != 0 {
			return &Fault{Kind: FaultLaunch, Err: fmt.Errorf("a grid of %v has over 2^64 workgroups", l.Grid)}
		}
	}
	if d.program.scratchNeeded(l) != 0 {
		d.slotSize = uint64(l.Scratch.WaveSize)
	}
	d.maxResident = d.residencyLimit()
	if l.Checks.Has(access.CheckRace) {
		d.detector = race.New(!d.processor.chip.ISA.WriteThrough)
	}
	return d.loadUserRegisters(k)
}

var errDescriptor = errors.New("reading the kernel descriptor")

// stop ends the dispatch, with a fault or because it was cancelled. Only the first call has an effect.
func (d *dispatch) stop(fault *Fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.stopped.Load() {
		d.fault = fault
		d.stopped.Store(true)
	}
}

// noteCancellation stops the dispatch if its context is done.
func (d *dispatch) noteCancellation() {
	select {
	case <-d.cancelled:
		d.stop(nil)
	default:
	}
}
