package hostcall

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
)

// The services of the device libraries.
const (
	serviceFunctionCall = 1 + iota
	servicePrintf
	serviceMemory
	serviceSanitizer
)

// Allocator is where the memory of kernels' malloc comes from.
type Allocator interface {
	// Allocate returns the address of size bytes, or zero if there is no room.
	Allocate(size uint64) uint64
	// Free gives back what Allocate returned. It reports false for any other address.
	Free(address uint64) bool
}

// Server answers the calls in one [Buffer].
type Server struct {
	Buffer *Buffer
	Heap   Allocator
	// Print takes the text of one printf, which it may keep. With an error, that printf returns -1.
	Print func(text []byte) error

	messages  messages
	assertion atomic.Pointer[hal.Assertion]
}

// Serve answers the calls that are waiting. An error says how a kernel broke the protocol,
// after which the buffer is of no more use. Calls do not overlap.
func (s *Server) Serve() error { return s.Buffer.serve(s.answer) }

// Assertion returns the first one that a kernel has reported as failed, or nil. The report is
// complete before the kernel traps. It may be called at any time.
func (s *Server) Assertion() *hal.Assertion { return s.assertion.Load() }

func (s *Server) answer(service uint32, call *slot) error {
	switch service {
	case servicePrintf:
		return s.printf(call)
	case serviceMemory:
		return s.memory(call)
	case serviceFunctionCall:
		return errors.New("a kernel asked to call a function of the host by its address, which is not supported")
	case serviceSanitizer:
		return errors.New("a kernel sent a report of AddressSanitizer, which is not supported")
	}
	return fmt.Errorf("a kernel asked for service %d, which is unknown", service)
}

// memory frees the address in a call's first word, or if that is null allocates the size in its second.
func (s *Server) memory(call *slot) error {
	switch address := call[0]; {
	case address == 0:
		call[0] = s.Heap.Allocate(call[1])
	case !s.Heap.Free(address):
		return fmt.Errorf("a kernel freed %#x, which malloc did not return on its GPU, or which is free already", address)
	}
	return nil
}

// printf takes one part of a message: a word that names the stream, the format, and the arguments.
// It answers the last part with what printf returns.
func (s *Server) printf(call *slot) error {
	const standardError, failure = 1, math.MaxUint64
	message, complete, err := s.messages.add(call)
	if !complete {
		return err
	}
	if len(message) < wordBytes || binary.LittleEndian.Uint64(message) > standardError {
		return errors.New("a kernel's printf names neither standard output nor standard error")
	}
	args := words(message[wordBytes:])
	format, _ := args.text()
	if message[0] == standardError && s.assertion.Load() == nil {
		s.assertion.Store(parseAssertion(format, args))
	}
	text := expand(format, &args)
	if call[0] = uint64(len(text)); s.Print(text) != nil {
		call[0] = failure
	}
	return nil
}
