package vmfb

import (
	"fmt"
	"io"

	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/ireefb"
)

const (
	programMagic   = "IREE"
	maxProgramSize = 1 << 30
	// externalAlign is the alignment of the data that follows a program.
	externalAlign = 64
)

var programShape = shape{9: tablesSlot(shape{2: stringSlot, uint64Slot, uint64Slot})}

// isProgram reports whether head starts a VM program: a flatbuffer behind its size.
func isProgram(head []byte) bool {
	return len(head) >= offsetSize && hasIdentifier(head[offsetSize:], programMagic)
}

// openProgram lists the read-only segments of a .vmfb that is no ZIP archive. They have no names.
func openProgram(r *io.SectionReader) ([]Member, error) {
	const what = "the VM program"
	size, err := input.Record[uint32](r, 0, what)
	if err != nil {
		return nil, err
	}
	if err := input.Limit("the size of "+what, uint64(size), maxProgramSize); err != nil {
		return nil, err
	}
	data, err := input.Read(r, offsetSize, uint64(size), what)
	if err != nil {
		return nil, err
	}
	if err := verifyFlatbuffer(data, programShape); err != nil {
		return nil, err
	}
	program := ireefb.GetRootAsProgram(data, 0)
	start := min((offsetSize+uint64(size)+externalAlign-1)&^(externalAlign-1), input.Size(r))
	external := io.NewSectionReader(r, int64(start), r.Size()-int64(start))

	members := make([]Member, program.SegmentsLength())
	for i := range members {
		var segment ireefb.Segment
		program.Segments(&segment, i)
		m := &members[i]
		m.Name = fmt.Sprintf("rodata%d", i)
		if embedded := segment.EmbeddedBytes(); embedded != nil {
			// It is a slice of data, so the difference of their capacities is its offset.
			m.Data = io.NewSectionReader(r, int64(offsetSize+cap(data)-cap(embedded)), int64(len(embedded)))
		} else if m.Data, err = input.Slice(external, segment.ExternalOffset(), segment.ExternalSize(), m.Name); err != nil {
			return nil, err
		}
	}
	return members, nil
}
