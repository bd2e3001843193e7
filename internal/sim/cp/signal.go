package cp

import (
	"sync/atomic"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/hostos"
)

// useSignal calls f with the signal behind a handle.
func (g *GPU) useSignal(handle uint64, need access.Perm, f func(*aql.Signal)) error {
	if handle%aql.SignalBytes != 0 {
		return refuse(kfd.ExceptionPacketUnsupported, "signal %#x is not aligned to %d bytes", handle, aql.SignalBytes)
	}
	return g.use(handle, aql.SignalBytes, need, func(b []byte) { f(hostos.As[aql.Signal](b)) })
}

func (g *GPU) loadSignal(handle uint64) (value int64, err error) {
	err = g.useSignal(handle, access.PermRead, func(s *aql.Signal) { value = s.Load() })
	return value, err
}

// addSignal changes a signal's value and raises its interrupt. If start is not 0, it stores the
// timestamps first.
func (g *GPU) addSignal(handle uint64, delta int64, start uint64) error {
	var mailbox uint64
	var event uint32
	err := g.useSignal(handle, access.PermRead|access.PermWrite, func(s *aql.Signal) {
		if start != 0 {
			s.Start, s.End = start, clockAfter(start)
		}
		mailbox, event = s.MailboxAddress, s.EventID // the host may destroy the signal once its value moves
		if mailbox != 0 {
			g.system.Ledger.Interrupts.Add(1)
		}
		s.Add(delta)
	})
	if err != nil || mailbox == 0 {
		return err
	}
	if err := g.store64(mailbox, uint64(event)); err != nil {
		return err
	}
	g.system.driver.Interrupt(event)
	return nil
}

// store64 stores a word atomically. Like hardware, it ignores the low bits of the address.
func (g *GPU) store64(addr, value uint64) error {
	return g.use(addr&^7, 8, access.PermWrite, func(b []byte) { hostos.As[atomic.Uint64](b).Store(value) })
}
