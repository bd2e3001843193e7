//go:build linux

package native

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// cellBlockSize is the size of a block of signals, which holds 1024.
const cellBlockSize = 64 << 10

// cellPool holds the memory of a session's signals.
type cellPool struct {
	mu     sync.Mutex
	blocks []*block
	unused []*aql.Signal
}

func (c *cellPool) get(s *session) (*aql.Signal, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unused) == 0 {
		b, err := s.allocateFor(cellBlockSize, uncachedMemory, s.devices...)
		if err != nil {
			return nil, err
		}
		c.blocks = append(c.blocks, b)
		cells := sliceOf[aql.Signal](b.span)
		for i := range cells {
			c.unused = append(c.unused, &cells[i])
		}
	}
	cell := c.unused[len(c.unused)-1]
	c.unused = c.unused[:len(c.unused)-1]
	return cell, nil
}

func (c *cellPool) put(cell *aql.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unused = append(c.unused, cell)
}

func (c *cellPool) close() error {
	var errs []error
	for _, b := range c.blocks {
		errs = append(errs, b.free())
	}
	return errors.Join(errs...)
}

type signal struct {
	session *session
	cell    *aql.Signal
	closed  sync.Once
}

func (s *session) NewSignal(initial int64, interrupts bool) (hsa.Signal, error) {
	cell, err := s.cells.get(s)
	if err != nil {
		return nil, fmt.Errorf("create a signal: %w", err)
	}
	*cell = aql.Signal{Kind: aql.SignalUser}
	if interrupts {
		s.monitor.arm(cell)
	}
	cell.Value.Store(initial)
	return &signal{session: s, cell: cell}, nil
}

// arm makes a GPU interrupt the monitor whenever it changes cell.
func (m *monitor) arm(cell *aql.Signal) { cell.MailboxAddress, cell.EventID = m.mailbox, m.events[0] }

func (s *session) Wait(conditions []hsa.Below) error {
	if len(conditions) == 0 || slices.ContainsFunc(conditions, func(c hsa.Below) bool { return c.Signal.Cell().MailboxAddress == 0 }) {
		return fmt.Errorf("%w: a wait needs signals, all of which interrupt", hal.ErrInvalidArgument)
	}
	return s.monitor.wait(func() bool {
		return slices.ContainsFunc(conditions, func(c hsa.Below) bool { return c.Signal.Cell().Load() < c.Value })
	})
}

func (s *signal) Cell() *aql.Signal { return s.cell }

func (s *signal) Store(value int64) {
	s.cell.Store(value)
	if s.cell.MailboxAddress != 0 {
		s.session.monitor.wake()
	}
}

func (s *signal) Times(gpu int) (hal.Interval, error) {
	d, err := s.session.device(gpu)
	if err != nil {
		return hal.Interval{}, err
	}
	return d.clock.Times(s.cell)
}

func (p *process) readClock(d *device) (hsa.Reading, error) {
	return hsa.ReadCounter(func() (uint64, error) {
		clocks := kfd.GetClockCountersArgs{GPUID: d.DriverID}
		err := kfd.Call(p.sys, p.fd, &clocks)
		return clocks.GPUCounter, err
	})
}

func (s *signal) Close() error {
	s.closed.Do(func() { s.session.cells.put(s.cell) })
	return nil
}
