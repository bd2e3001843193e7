package cts

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

// env is what a case works with. What its helpers make is closed after the case.
type env struct {
	ctx    context.Context
	config *Config
	dev    *device.Device
	info   hal.DeviceInfo
	queue  *device.Queue
	// form is how issue submits commands, in a case that runs in every form.
	form form
	// kernels returns the suite's kernels, which it loads once.
	kernels func() *executable.Executable
	spawned sync.WaitGroup
	// printed is what kernels have printed.
	printed strings.Builder
	// lost is set by a case that has rightly lost its device.
	lost bool

	// mu guards the rest.
	mu       sync.Mutex
	cleanups []func() error
	result   Result
	notes    []string
	// noises counts the calls of noise.
	noises uint64
}

func (c *env) fail(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.result.Status, c.result.Missing, c.result.Messages = Fail, "", append(c.result.Messages, message)
}

func (c *env) failed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.result.Status == Fail
}

// note tells the report's reader how the case ran.
func (c *env) note(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.notes = append(c.notes, message)
}

// catch runs f, and fails the case with the breach that ends it, if any.
func (c *env) catch(f func()) {
	if b := attempt(f); b != nil {
		c.fail(b.String())
	}
}

// spawn runs f beside the case, which ends only after it.
func (c *env) spawn(f func()) { c.spawned.Go(func() { c.catch(f) }) }

func (c *env) cleanup(f func() error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cleanups = append(c.cleanups, f)
}

// own closes object after the case.
func own[T io.Closer](c *env, object T) T {
	c.cleanup(object.Close)
	return object
}

func (c *env) newQueue(options ...device.QueueOption) *device.Queue {
	return own(c, must(c.dev.NewQueue(options...)))
}

func (c *env) newStream(options ...device.QueueOption) *device.Stream {
	return own(c, must(c.dev.NewStream(options...)))
}

// eventually repeats check until it finds no breach, for what happens soon after
// a signal rather than before it.
func (c *env) eventually(check func()) {
	const patience = 10 * time.Second
	for start := time.Now(); time.Since(start) < patience && c.ctx.Err() == nil; time.Sleep(time.Millisecond) {
		if attempt(check) == nil {
			return
		}
	}
	check()
}

// errBroken is the cause with which cases fail semaphores and host calls.
var errBroken = errors.New("broken on purpose")

// point returns the first point of a new semaphore.
func point() semaphore.Point { return semaphore.New(0).At(1) }

func signal(points ...semaphore.Point) { ok(semaphore.Fence(points).Signal()) }

// order places an operation after waits, and has it signal done.
func order(done semaphore.Point, waits ...semaphore.Point) device.Order {
	return device.Order{Wait: waits, Signal: semaphore.Fence{done}}
}

// after submits an operation behind waits, and returns the point that it signals.
func after(submit func(device.Order) error, waits ...semaphore.Point) semaphore.Point {
	done := point()
	ok(submit(order(done, waits...)))
	return done
}

func (c *env) wait(points ...semaphore.Point) { ok(semaphore.Fence(points).Wait(c.ctx)) }

// moment is the time that a driver is given to do what it must not. However slow
// the machine, a sound driver passes.
const moment = 10 * time.Millisecond

// briefly returns a context that lasts for a moment.
func (c *env) briefly() context.Context {
	ctx, cancel := context.WithTimeout(c.ctx, moment)
	c.cleanup(func() error { cancel(); return nil })
	return ctx
}

// pending checks that none of the points is reached, or fails, within a moment.
func (c *env) pending(points ...semaphore.Point) {
	index, err := semaphore.Fence(points).WaitAny(c.briefly())
	expect(errors.Is(err, context.DeadlineExceeded), "point %d must still be pending, and its wait ended with the error %v", index, err)
}

// receive waits for a value within the case's time limit.
func receive[T any](c *env, from <-chan T) (value T) {
	select {
	case value = <-from:
	case <-c.ctx.Done():
		ok(c.ctx.Err())
	}
	return value
}
