package hostcall

import (
	"fmt"

	"github.com/gohal/gohal/internal/base/raw"
)

const (
	// maxMessageBytes bounds the format and the arguments of one printf.
	maxMessageBytes = 1 << 20
	// maxHeldBytes bounds all messages that are not complete yet. Every work-item of a
	// large GPU can be in the middle of one.
	maxHeldBytes = 1 << 30
	// messageOverhead is what an empty one counts for.
	messageOverhead = 64
)

// A call's first word describes the part of a message that its other words hold.
const (
	firstPart    = 1 << 0
	lastPart     = 1 << 1
	reservedBits = 7 << 2
	lengthShift  = 5
	lengthBits   = 7 << lengthShift // in words
	idShift      = 8
)

// messages puts together what is too long for one call. Each work-item sends its own.
type messages struct {
	open   map[uint64][]byte
	lastID uint64
	held   int
}

// add takes one part, and returns the whole message if that was the last. The answer to
// any other part is the descriptor for the next one.
func (m *messages) add(call *slot) (message []byte, complete bool, err error) {
	descriptor := call[0]
	id, part := descriptor>>idShift, raw.Bytes(call[1:][:descriptor&lengthBits>>lengthShift])
	message, isOpen := m.open[id]
	switch {
	case descriptor&reservedBits != 0:
		return nil, false, fmt.Errorf("a kernel's printf has the descriptor %#x, with reserved bits set", descriptor)
	case descriptor&firstPart != 0:
		m.lastID++
		id, message = m.lastID, nil
		m.held += messageOverhead
	case !isOpen:
		return nil, false, fmt.Errorf("a kernel continued printf number %d, which it had not begun", id)
	}
	message, m.held = append(message, part...), m.held+len(part)
	switch {
	case len(message) > maxMessageBytes:
		return nil, false, fmt.Errorf("the format and the arguments of a kernel's printf take over %d bytes", maxMessageBytes)
	case m.held > maxHeldBytes:
		return nil, false, fmt.Errorf("kernels have begun over %d bytes of printf calls, and not ended them", maxHeldBytes)
	case descriptor&lastPart != 0:
		delete(m.open, id)
		m.held -= messageOverhead + len(message)
		return message, true, nil
	}
	if m.open == nil {
		m.open = make(map[uint64][]byte)
	}
	m.open[id], call[0] = message, id<<idShift
	return nil, false, nil
}
