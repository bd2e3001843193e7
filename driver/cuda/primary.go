package cuda

import (
	"cmp"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// primary is a GPU's primary context. Starting one takes a large part of a
// second, so it is kept until the process ends, as CUDA's own runtime does.
type primary struct {
	*gpu
	context uintptr
	blits   blits
	// fault is set, once, when the context is lost.
	fault    atomic.Pointer[hal.FaultError]
	counters counters
	clock    clock
	engines  engines
	streams  streams

	// mu guards the rest.
	mu sync.Mutex
	// abandoned counts the closed queues that are still running, and postponed
	// holds the releases that wait for them.
	abandoned int
	postponed []func() error
	// awaitingIdle holds the releases that wait for all queues. A goroutine is polling for them.
	awaitingIdle []func() error
	polling      bool
}

var primaries = struct {
	sync.Mutex
	byOrdinal map[int]*primary
}{byOrdinal: make(map[int]*primary)}

func primaryOf(g *gpu) (*primary, error) {
	primaries.Lock()
	defer primaries.Unlock()
	p := primaries.byOrdinal[g.info.Ordinal]
	if p == nil {
		p = &primary{gpu: g}
		if err := g.api.primaryCtxRetain.call(ffi.Ref(&p.context), ffi.Int(g.handle)); err != nil {
			return nil, err
		}
		if err := p.blits.load(p); err != nil {
			return nil, err
		}
		if err := p.do(func() error { return p.clock.open(g.api) }); err != nil {
			return nil, err
		}
		primaries.byOrdinal[g.info.Ordinal] = p
	}
	return p, p.err()
}

// enter readies the thread for the driver's calls until leave. CUDA keeps two
// things per thread, and a goroutine may be on any, even one where other code has
// set its own: the current context, and the capture mode.
//
// In the default mode, a call that waits, allocates or frees is refused while any
// thread captures a graph, and spoils that graph. No stream of ours is ever captured,
// so the relaxed mode is safe.
func (p *primary) enter(f *frame) error {
	runtime.LockOSThread()
	if err := f.call(&p.api.ctxPushCurrent, p.context); err != nil {
		runtime.UnlockOSThread()
		return p.note(err)
	}
	f.captureMode = captureRelaxed
	if err := p.swapCaptureMode(f); err != nil {
		return p.popContext(f, err)
	}
	return nil
}

// leave ends what enter began, which had the result err.
func (p *primary) leave(f *frame, err error) error {
	return p.popContext(f, cmp.Or(err, p.swapCaptureMode(f)))
}

func (p *primary) swapCaptureMode(f *frame) error {
	return f.call(&p.api.threadExchangeStreamCaptureMode, ffi.AddressOf(&f.captureMode))
}

func (p *primary) popContext(f *frame, err error) error {
	popErr := f.call(&p.api.ctxPopCurrent, 0)
	runtime.UnlockOSThread()
	return p.note(cmp.Or(err, popErr))
}

var frames = sync.Pool{New: func() any { return new(frame) }}

// do runs calls with the context current.
func (p *primary) do(calls func() error) error {
	f := frames.Get().(*frame)
	defer frames.Put(f)
	if err := p.enter(f); err != nil {
		return err
	}
	return p.leave(f, calls())
}

// call makes one call with the context current.
func (p *primary) call(e *entry, args ...ffi.Arg) error {
	return p.do(func() error { return e.call(args...) })
}

// note returns err, and remembers it if it is the first fault.
func (p *primary) note(err error) error {
	if fault, ok := errors.AsType[*hal.FaultError](err); ok {
		p.fault.CompareAndSwap(nil, fault)
	}
	return err
}

// lose takes the context for lost after err, which leaves a queue's state unknown.
func (p *primary) lose(err error) error {
	fault, _ := errors.AsType[*hal.FaultError](err)
	p.fault.CompareAndSwap(nil, cmp.Or(fault, &hal.FaultError{Kind: hal.FaultQueue, Detail: err.Error()}))
	return p.err()
}

// err returns the fault, if the context is lost.
func (p *primary) err() error {
	if fault := p.fault.Load(); fault != nil {
		return fault
	}
	return nil
}

// release runs calls that free something. While an abandoned kernel runs they
// are postponed, since it may be using that.
func (p *primary) release(calls func() error) error {
	p.mu.Lock()
	if p.abandoned > 0 {
		defer p.mu.Unlock()
		p.postponed = append(p.postponed, calls)
		return nil
	}
	p.mu.Unlock()
	// A lost context refuses every call, and that has been reported.
	if err := p.do(calls); !errors.Is(err, hal.ErrDeviceLost) {
		return err
	}
	return nil
}

// abandon postpones every release until finish, which may never return, has.
func (p *primary) abandon(finish func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.abandoned++
	go func() {
		finish()
		p.mu.Lock()
		postponed := p.postponed
		p.abandoned, p.postponed = p.abandoned-1, nil
		p.mu.Unlock()
		for _, calls := range postponed {
			_ = p.release(calls) // Its owner was closed long ago: nobody is left to tell.
		}
	}()
}
