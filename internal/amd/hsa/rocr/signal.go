package rocr

import (
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/base/ffi"
)

type signal struct {
	closer
	session *session
	cell    *aql.Signal
	waiters waiters
}

// NewSignal implements [hsa.Runtime].
func (r *client) NewSignal(initial int64, interrupts bool) (hsa.Signal, error) {
	attributes := signalGPUOnly
	if interrupts {
		attributes = 0
	}
	address, err := get[uintptr](r.api.createSignal, ffi.Int(initial), ffi.Arg{}, ffi.Arg{}, ffi.Int(attributes))
	if err != nil {
		return nil, err
	}
	s := &signal{session: r.session, cell: ffi.At[aql.Signal](address)}
	s.release = func() error {
		s.endWatches()
		return r.api.destroySignal.do(ffi.Int(address))
	}
	return s, nil
}

// Cell implements [hsa.Signal].
func (s *signal) Cell() *aql.Signal { return s.cell }

// Store implements [hsa.Signal].
func (s *signal) Store(value int64) {
	defer s.waiters.wake()
	if s.cell.MailboxAddress == 0 {
		s.cell.Store(value)
		return
	}
	aql.RaceEdge() // The race detector does not see the order that a store in C gives.
	s.session.api.storeSignal.Call(ffi.Int(s.cell.Handle()), ffi.Int(value))
}

// Times implements [hsa.Signal].
func (s *signal) Times(gpu int) (hal.Interval, error) {
	g, err := s.session.gpu(gpu)
	if err != nil {
		return hal.Interval{}, err
	}
	ticks, err := get[dispatchTime](s.session.api.dispatchTime, ffi.Int(g.agent), ffi.Int(s.cell.Handle()))
	if err != nil {
		return hal.Interval{}, err
	}
	return hal.Interval{Start: s.session.clock.at(ticks.Start), End: s.session.clock.at(ticks.End)}, nil
}

// clock relates ROCr's system clock to Go's, by one reading of both.
type clock struct {
	frequency, ticks uint64
	time             time.Time
}

func (c clock) at(ticks uint64) time.Time {
	seconds := float64(int64(ticks-c.ticks)) / float64(c.frequency)
	return c.time.Add(time.Duration(seconds * float64(time.Second)))
}
