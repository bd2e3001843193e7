package halmodule

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/vm"
	"github.com/gohal/gohal/semaphore"
)

// IREE's status codes.
const (
	statusOK               = 0
	statusDeadlineExceeded = 4
	statusAborted          = 10
	statusDeferred         = 17
)

var errSignalledTwice = fmt.Errorf("%w: the program signals a fence twice", hal.ErrState)

// fence is a fence of IREE's. Nil is one that has been reached.
type fence struct {
	uncounted
	state  fenceState
	points semaphore.Fence
	// one spares the usual fence an allocation.
	one [1]semaphore.Point
}

type fenceState uint8

const (
	// unused is a new fence. It has no semaphore, and can still become a stream's mark.
	unused fenceState = iota
	// awaited has semaphores of its own, and nothing is to signal them yet.
	awaited
	// promised is reached by work that has been issued.
	promised
)

func (*fence) TypeName() string { return "hal.fence" }

// NewFence returns a fence for a function to signal. [Module.Run] covers all the work
// that could, so the caller need not look at it again.
func NewFence() vm.Ref { return new(fence) }

func (f *fence) isUnused() bool   { return f == nil || f.state == unused }
func (f *fence) isPromised() bool { return f == nil || f.state == promised }

func (f *fence) promise(points ...semaphore.Point) {
	if f != nil {
		f.state, f.points = promised, append(f.one[:0], points...)
	}
}

// points returns what to wait for. It gives an unused fence a semaphore.
func (s *session) points(f *fence) semaphore.Fence {
	if f == nil {
		return nil
	}
	if f.state == unused {
		f.state, f.points = awaited, semaphore.Fence{semaphore.New(0).At(1)}
		s.awaited[f.points[0].Semaphore] = true
	}
	return f.points
}

// promiseAwaited notes that something is to signal or fail the semaphores of f.
func (s *session) promiseAwaited(f *fence) {
	f.state = promised
	for _, point := range f.points {
		delete(s.awaited, point.Semaphore)
	}
}

func fenceCreate(c *call) error {
	c.ReturnRef(new(fence))
	return nil
}

// fences reads a list of fences, and returns one that covers them all.
func (c *call) fences() *fence {
	count := c.Count()
	if count == 1 {
		return optional[*fence](c)
	}
	all := &fence{state: promised}
	for range count {
		f := optional[*fence](c)
		if !f.isPromised() {
			all.state = awaited
		}
		all.points = append(all.points, c.points(f)...)
	}
	all.points = semaphore.Join(all.points)
	return all
}

func fenceJoin(c *call) error {
	_ = c.I64() // flags
	if joined := c.fences(); joined.isPromised() && len(c.points(joined)) == 0 {
		c.ReturnRef(nil)
	} else {
		c.ReturnRef(joined)
	}
	return c.err
}

func fenceAwait(c *call) error {
	const forever = math.MaxUint32
	milliseconds, _, f := uint32(c.I32()), c.I64(), c.fences()
	if c.err != nil {
		return c.err
	}
	points := c.points(f)
	if milliseconds != forever {
		return c.awaitFor(points, time.Duration(milliseconds)*time.Millisecond)
	}
	c.ReturnI32(statusOK)
	if c.mode.Async {
		return c.putOff(points)
	}
	return points.Wait(c.ctx)
}

// awaitFor tells the program of its own timeout, which is no error.
func (c *call) awaitFor(points semaphore.Fence, timeout time.Duration) error {
	if err := c.catchUp(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	_ = points.Wait(ctx) // Reached tells the reasons apart.
	reached, err := points.Reached()
	switch {
	case err != nil:
		return err
	case reached:
		c.ReturnI32(statusOK)
	default:
		c.ReturnI32(statusDeadlineExceeded)
	}
	return c.ctx.Err()
}

func fenceQuery(c *call) error {
	f := required[*fence](c)
	if c.fail(c.catchUp()); c.err != nil {
		return c.err
	}
	reached, err := c.points(f).Reached()
	switch failure, isProgram := errors.AsType[*vm.Failure](err); {
	case isProgram:
		c.ReturnI32(failure.Code)
	case err != nil:
		c.ReturnI32(statusAborted)
	case reached:
		c.ReturnI32(statusOK)
	default:
		c.ReturnI32(statusDeferred)
	}
	return nil
}

func fenceSignal(c *call) error {
	f := required[*fence](c)
	switch {
	case c.err != nil:
		return c.err
	case f.state == promised:
		return errSignalledTwice
	case f.state == unused:
		f.promise() // Whatever waits for it also waits for the session's after.
		return nil
	}
	if err := c.catchUp(); err != nil {
		return err
	}
	c.promiseAwaited(f)
	return f.points.Signal()
}

func fenceFail(c *call) error {
	f, code := required[*fence](c), c.I32()
	if c.err != nil {
		return c.err
	}
	if f.state != awaited {
		// A stream's mark is not the program's to fail.
		f.promise(semaphore.New(0).At(1))
	}
	c.promiseAwaited(f)
	f.points.Fail(&vm.Failure{Code: code, Message: "the program failed a fence"})
	return nil
}

// FenceError returns the cause if the program has failed a fence from [NewFence].
func FenceError(ref vm.Ref) (err error) {
	if f, ok := ref.(*fence); ok {
		_, err = f.points.Reached()
	}
	return err
}
