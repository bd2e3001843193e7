package rocr

import (
	"cmp"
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
	return g.clock.Times(s.cell)
}

// readClock asks ROCr when g's counter stood at ticks. ROCr answers from its latest reading of the
// clocks, which it renews often, so its answers for different ticks need not be in order.
func (s *session) readClock(g *gpu, ticks uint64) (hsa.Reading, error) {
	q := &query{api: s.api}
	then := ask[uint64](q, s.api.convertTicks, ffi.Int(g.agent), ffi.Int(ticks))
	frequency := ask[uint64](q, s.api.systemInfo, ffi.Int(systemFrequency))
	now, err := hsa.ReadCounter(func() (uint64, error) { return get[uint64](s.api.systemInfo, ffi.Int(systemTimestamp)) })
	if err = cmp.Or(q.err, err); err != nil {
		return hsa.Reading{}, err
	}
	since := float64(int64(now.Ticks-then)) / float64(frequency) * float64(time.Second)
	return hsa.Reading{Ticks: ticks, Time: now.Time.Add(-time.Duration(since))}, nil
}
