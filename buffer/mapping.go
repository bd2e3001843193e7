package buffer

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/seal"
)

// Mapping is the host's view of a buffer. It keeps the memory alive until it is
// closed, even if the buffer or the device is closed first.
//
// It needs no flushing, and may stay open while kernels run. Work sees what the
// host wrote before it was submitted or before its wait was signalled. The host
// sees what work wrote once a signal after that work has been reached.
type Mapping struct{ loan core.Loan }

// Map returns the host's view of b, which must be [hal.HostPinned] or
// [hal.HostVisible].
func (b *Buffer) Map() (*Mapping, error) {
	view, m := seal.Open(b), new(Mapping)
	err := view.Check()
	if err == nil {
		err = core.CheckHostAccess(view.Memory.Type)
	}
	if err == nil {
		err = m.loan.Start(view, "mapping")
	}
	if err != nil {
		return nil, fmt.Errorf("map: %w", err)
	}
	return m, nil
}

// Bytes returns the mapped memory, or nil after Close. The slice must not be
// used after Close, nor written if the buffer is read-only.
func (m *Mapping) Bytes() []byte {
	if m == nil || m.loan.Memory == nil || m.loan.Closed() {
		return nil
	}
	return m.loan.Bytes()
}

// Close ends the mapping. It is safe twice.
func (m *Mapping) Close() error {
	if m == nil || m.loan.Memory == nil {
		return nil
	}
	return m.loan.Close()
}

// View returns the mapped memory as elements of T, without copying. The mapping
// must be aligned for T and hold a whole number of them.
func View[T Element](m *Mapping) ([]T, error) {
	if m == nil || m.loan.Memory == nil {
		return nil, fmt.Errorf("view: %w: the mapping is nil", hal.ErrInvalidArgument)
	}
	if m.loan.Closed() {
		return nil, fmt.Errorf("view: %w", m.loan.ClosedError())
	}
	elements, ok := raw.Slice[T](m.loan.Bytes())
	if !ok {
		return nil, fmt.Errorf("view: %w: %d bytes at offset %d are no aligned, whole number of %T",
			hal.ErrInvalidArgument, m.loan.Length, m.loan.Offset, *new(T))
	}
	return elements, nil
}
