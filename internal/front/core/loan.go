package core

import (
	"fmt"

	"github.com/gohal/gohal/hal"
)

// Loan keeps memory alive for code that holds a raw pointer into it, even after
// its buffer and its device are closed.
type Loan struct {
	Resource
	Span
	kind string
	// Return, if set, is called when the loan ends, before the memory is released.
	Return func() error
}

// Start lends b's memory. The kind names the loan, as in "mapping".
func (l *Loan) Start(b *Buffer, kind string) error {
	m := b.Memory
	if err := m.UseOnHost(); err != nil {
		return err
	}
	if err := m.Acquire(); err != nil {
		return err
	}
	l.Span, l.kind = b.Span, kind
	if err := m.device.Register(&l.Resource, l, OutlivesDevice); err != nil {
		m.Release()
		return err
	}
	l.Release()
	return nil
}

// String implements [Object].
func (l *Loan) String() string { return fmt.Sprintf("the %s of %v", l.kind, l.Memory) }

// Destroy implements [Object].
func (l *Loan) Destroy() error {
	defer l.Memory.Release()
	l.Memory.HostWrote()
	if l.Return != nil {
		return l.Return()
	}
	return nil
}

// CheckHostAccess returns an error unless the host can address memory of type t.
func CheckHostAccess(t hal.MemoryType) error {
	if t == hal.DeviceLocal {
		return fmt.Errorf("%w: the host cannot address %v memory; allocate it %v or %v, or copy it",
			hal.ErrMemoryType, t, hal.HostPinned, hal.HostVisible)
	}
	return nil
}
