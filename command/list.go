package command

import (
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/seal"
)

// List is a finished recording: a command buffer. Queues and streams execute
// it. It is safe for concurrent use, and may be in flight many times at once
// with different bindings.
//
// It keeps the buffers and executables that it names alive, even after they are
// closed. The exception is a buffer from an alloca, whose memory must exist
// when the list runs.
type List seal.Of[encode.Recording]

// Slots returns how many buffers and scalars an execution must bind.
func (l *List) Slots() int {
	if l == nil {
		return 0
	}
	return seal.Open(l).Slots()
}

// Close releases the list once its last execution has ended. It is safe twice.
func (l *List) Close() error {
	if l == nil || seal.Open(l).Device() == nil {
		return nil
	}
	return seal.Open(l).Close()
}
