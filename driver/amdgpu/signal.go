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

// countdownStart is where a counter's signal starts, since hardware only
// decrements. It lasts for thousands of years.
const countdownStart = math.MaxInt64 / 2

// counter counts the completions of the packets or copies that name its signal.
// It implements [hal.Semaphore].
type counter struct {
	sleeper
	signal hsa.Signal
	cell   *aql.Signal
	// fault is set, once, if the counter's queue alone is lost.
	fault atomic.Pointer[hal.FaultError]
}

// sleeper is a way to end a blocked wait, since a signal that a fault has
// stopped never moves again.
type sleeper struct {
	device *device
	// wake is 1, or 0 to end the wait.
	wake hsa.Signal
}

func (d *device) newCounter() (*counter, error) {
	signal, err := d.runtime.NewSignal(countdownStart, true)
	if err != nil {
		return nil, err
	}
	wake, err := d.runtime.NewSignal(1, true)
	if err != nil {
		return nil, errors.Join(err, signal.Close())
	}
	c := &counter{sleeper: sleeper{device: d, wake: wake}, signal: signal, cell: signal.Cell()}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sleepers[&c.sleeper] = struct{}{}
	return c, nil
}

// below returns what the signal is less than once the count has reached value.
func below(value uint64) int64 { return countdownStart - int64(value) + 1 }

func (c *counter) count() uint64 { return uint64(countdownStart - c.cell.Load()) }

// confine is [device.lose] for the counter's queue alone.
func (c *counter) confine(fault *hal.FaultError) {
	if c.device.err() == nil {
		c.fault.CompareAndSwap(nil, fault)
		c.interrupt()
	}
}

// err returns the fault, if the counter's queue or the device is lost.
func (c *counter) err() error {
	if fault := c.fault.Load(); fault != nil {
		return fault
	}
	return c.device.err()
}

// Value implements [hal.Semaphore].
func (c *counter) Value() (uint64, error) { return c.count(), c.err() }

// Wait implements [hal.Semaphore].
func (c *counter) Wait(ctx context.Context, value uint64) error {
	return c.wait(ctx, value, c.err)
}

// wait gives up once stopped says why the count will not move again.
func (c *counter) wait(ctx context.Context, value uint64, stopped func() error) error {
	defer context.AfterFunc(ctx, c.interrupt)()
	conditions := []hsa.Below{{Signal: c.signal, Value: below(value)}, {Signal: c.wake, Value: 1}}
	for {
		// Re-arming before looking means that no wake-up is lost.
		if c.wake.Cell().Load() == 0 {
			c.wake.Store(1)
		}
		if err := stopped(); c.count() >= value {
			return nil
		} else if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := c.device.runtime.Wait(conditions); err != nil {
			return err
		}
	}
}

func (s *sleeper) interrupt() {
	s.device.mu.Lock()
	defer s.device.mu.Unlock()
	if _, open := s.device.sleepers[s]; open {
		s.wake.Store(0)
	}
}

// close destroys the counter. If it is still watched by other queues, its signal
// lasts as long as the device.
func (c *counter) close(watched bool) error {
	d := c.device
	d.mu.Lock()
	delete(d.sleepers, &c.sleeper)
	if watched {
		d.orphans = append(d.orphans, c.signal)
	}
	d.mu.Unlock()
	if watched {
		return c.wake.Close()
	}
	return errors.Join(c.wake.Close(), c.signal.Close())
}
