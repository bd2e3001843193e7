package codeobject

import (
	"debug/elf"
	"encoding/binary"

	"github.com/gohal/gohal/internal/base/input"
)

const (
	maxNoteBytes = 128 << 20

	metadataOwner    = "AMDGPU\x00"
	metadataNoteType = 32 // NT_AMDGPU_METADATA
)

// metadataNotes returns the MessagePack documents. The linker leaves one for each of its inputs.
func (f *file) metadataNotes() ([][]byte, error) {
	var documents [][]byte
	var total uint64
	for _, s := range f.Sections {
		if s.Type != elf.SHT_NOTE {
			continue
		}
		total += s.FileSize
		if err := input.Limit("the size of the metadata", total, maxNoteBytes); err != nil {
			return nil, err
		}
		notes, err := input.Read(f.r, s.Offset, s.FileSize, "section "+s.Name)
		if err != nil {
			return nil, err
		}
		if documents, err = appendMetadata(documents, notes); err != nil {
			return nil, err
		}
	}
	return documents, nil
}

func appendMetadata(documents [][]byte, notes []byte) ([][]byte, error) {
	const headerSize = 12
	padded := func(n uint64) uint64 { return (n + 3) &^ 3 }
	for len(notes) > 0 {
		if len(notes) < headerSize {
			return nil, input.Damaged("a note's header ends beyond its section")
		}
		ownerSize := uint64(binary.LittleEndian.Uint32(notes))
		size := uint64(binary.LittleEndian.Uint32(notes[4:]))
		start := headerSize + padded(ownerSize)
		if !input.Within(start, size, uint64(len(notes))) {
			return nil, input.Damaged("a note of %d bytes ends beyond its section", start+size)
		}
		if binary.LittleEndian.Uint32(notes[8:]) == metadataNoteType && string(notes[headerSize:][:ownerSize]) == metadataOwner {
			documents = append(documents, notes[start:][:size])
		}
		notes = notes[min(start+padded(size), uint64(len(notes))):]
	}
	return documents, nil
}
