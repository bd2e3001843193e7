package vmfb

import (
	"fmt"
	"io"
	"slices"

	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/ireefb"
)

const (
	programMagic   = "IREE"
	maxProgramSize = 1 << 30
	// externalAlign is the alignment of the data that follows a program.
	externalAlign = 64
	// minTableSize is the least that a table takes, with the offset that points to it.
	minTableSize = 8
)

// These follow program.fbs.
var (
	segmentsSlot   = tablesSlot(shape{2: stringSlot, uint64Slot, uint64Slot})
	segmentsShape  = shape{9: segmentsSlot}
	signatureShape = shape{stringSlot, tablesSlot(shape{stringSlot, stringSlot})}

	debugShape = shape{
		stringSlot, // the kinds of the locations
		unionsSlot(
			nil,
			shape{uint32Slot}, // CallLocation
			shape{stringSlot, uint32Slot, uint32Slot}, // FileLocation
			shape{1: {element: 4}},                    // FusedLocation
			shape{1: uint32Slot},                      // NamedLocation
		),
		tablesSlot(shape{stringSlot, {element: 8}}), // source maps
	}

	programShape = shape{
		0:  stringSlot,                                                           // name
		1:  uint32Slot,                                                           // version
		2:  uint32Slot,                                                           // features
		4:  tablesSlot(shape{stringSlot}),                                        // types
		5:  tablesSlot(shape{stringSlot, uint32Slot, uint32Slot}),                // dependencies
		6:  tablesSlot(shape{stringSlot, tableSlot(signatureShape), uint32Slot}), // imports
		7:  tablesSlot(shape{stringSlot, uint32Slot}),                            // exports
		8:  tablesSlot(signatureShape),
		9:  segmentsSlot,
		11: tableSlot(shape{uint32Slot, uint32Slot}), // globals
		12: {element: 20},                            // functions
		13: uint32Slot,                               // the bytecode's version
		14: stringSlot,                               // code
		15: tableSlot(debugShape),
	}
)

// Program is the VM program of a .vmfb. Its flatbuffer has been verified, so the
// accessors are safe for indices within their vectors.
type Program struct {
	*ireefb.Program
	// Rodata holds the read-only segments, by their ordinals.
	Rodata []Member
}

// isProgram reports whether head starts a VM program: a flatbuffer behind its size.
func isProgram(head []byte) bool {
	return len(head) >= offsetSize && hasIdentifier(head[offsetSize:], programMagic)
}

// ReadProgram reads the VM program of the .vmfb in r, but not the segments that follow it.
// In a ZIP archive it checks the program's sum, and gives the segments theirs.
func ReadProgram(r *io.SectionReader) (*Program, error) {
	members, err := openZIP(r)
	if err != nil {
		return nil, err
	}
	if members == nil {
		return readProgram(r, 0, programShape)
	}
	i := slices.IndexFunc(members, func(m Member) bool { return m.Name == programName })
	if i < 0 {
		return nil, input.Damaged("the ZIP archive has no %s, so it is no .vmfb", programName)
	}
	if err := input.Limit("the size of the VM program", input.Size(members[i].Data), maxProgramSize); err != nil {
		return nil, err
	}
	if err := members[i].CheckCRC(); err != nil {
		return nil, fmt.Errorf("member %q: %w", programName, err)
	}
	program, err := readProgram(r, uint64(members[i].offset()), programShape)
	if err != nil {
		return nil, err
	}
	byOffset := make(map[int64]Member, len(members))
	for _, m := range members {
		byOffset[m.offset()] = m
	}
	for i, segment := range program.Rodata {
		if m, ok := byOffset[segment.offset()]; ok && m.Data.Size() == segment.Data.Size() {
			program.Rodata[i] = m
		}
	}
	return program, nil
}

// readProgram reads the program that starts at an offset of r, and verifies the given slots of it.
func readProgram(r *io.SectionReader, offset uint64, slots shape) (*Program, error) {
	const what = "the VM program"
	head, err := input.Read(r, offset, uint64(2*offsetSize+len(programMagic)), what)
	if err != nil {
		return nil, err
	}
	if !isProgram(head) {
		return nil, input.Damaged("expected a .vmfb, found a file that starts with %q", head)
	}
	size, err := input.Record[uint32](r, offset, what)
	if err != nil {
		return nil, err
	}
	if err := input.Limit("the size of "+what, uint64(size), maxProgramSize); err != nil {
		return nil, err
	}
	offset += offsetSize
	data, err := input.Read(r, offset, uint64(size), what)
	if err != nil {
		return nil, err
	}
	// A large model has a table for each of very many source locations.
	v := verifier{data: data, maxTables: max(maxTables, uint64(size)/minTableSize)}
	if err := v.table(0, slots); err != nil {
		return nil, err
	}
	p := &Program{Program: ireefb.GetRootAsProgram(data, 0)}
	if p.Rodata, err = p.segments(r, offset, data); err != nil {
		return nil, err
	}
	return p, checkDisjoint(r, p.Rodata)
}

// segments places the segments of the program whose flatbuffer, data, is at an offset of r.
func (p *Program) segments(r *io.SectionReader, offset uint64, data []byte) ([]Member, error) {
	start := min((offset+uint64(len(data))+externalAlign-1)&^(externalAlign-1), input.Size(r))
	external := io.NewSectionReader(r, int64(start), r.Size()-int64(start))

	members := make([]Member, p.SegmentsLength())
	for i := range members {
		var segment ireefb.Segment
		p.Segments(&segment, i)
		m := &members[i]
		m.Name = fmt.Sprintf("rodata%d", i)
		if embedded := segment.EmbeddedBytes(); embedded != nil {
			// It is a slice of data, so the difference of their capacities is its offset.
			m.Data = io.NewSectionReader(r, int64(offset)+int64(cap(data)-cap(embedded)), int64(len(embedded)))
			m.embedded = slices.Clip(embedded)
			continue
		}
		if _, err := input.Slice(external, segment.ExternalOffset(), segment.ExternalSize(), m.Name); err != nil {
			return nil, err
		}
		m.Data = io.NewSectionReader(r, int64(start+segment.ExternalOffset()), int64(segment.ExternalSize()))
	}
	return members, nil
}
