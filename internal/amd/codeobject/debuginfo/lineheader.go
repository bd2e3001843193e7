package debuginfo

import (
	"bytes"
	"encoding/binary"
	"math"
)

// countsFit reports whether a line table has room for the folders and files that its header counts.
// debug/dwarf allocates for them unseen, and a program cannot recover from running out of memory.
// The layout is that of DWARF 5, section 6.2.4. Earlier versions have no counts.
func countsFit(table []byte) bool {
	h := header{bytes.NewBuffer(table)}
	offsetSize := uint64(4)
	if h.fixed(4) == math.MaxUint32 {
		offsetSize = 8
		h.skip(offsetSize)
	}
	if version := h.fixed(2); version < 5 {
		return true
	}
	h.skip(2 + offsetSize + 5)
	h.skip(max(h.fixed(1), 1) - 1) // the lengths of the standard opcodes

	const formString, formStrp, formLineStrp = 0x08, 0x0e, 0x1f
	forms, folders := h.list()
	if len(forms) != 1 || folders > uint64(h.Len()) { // A folder has only a path.
		return false
	}
	switch forms[0] {
	case formStrp, formLineStrp:
		h.skip(folders * offsetSize)
	case formString:
		for range folders {
			_, _ = h.ReadBytes(0) // At the table's end, no file fits.
		}
	default:
		return false
	}
	_, files := h.list()
	return files <= uint64(h.Len())
}

// header reads zeros past its end.
type header struct{ *bytes.Buffer }

func (h header) skip(size uint64) { h.Next(int(min(size, uint64(h.Len())))) }

func (h header) fixed(size int) uint64 {
	var word [8]byte
	copy(word[:], h.Next(size))
	return binary.LittleEndian.Uint64(word[:])
}

// variable reads an LEB128 number. One that is broken is too large for any use.
func (h header) variable() uint64 {
	n, err := binary.ReadUvarint(h)
	if err != nil {
		h.skip(math.MaxUint64)
		return math.MaxUint64
	}
	return n
}

// list reads what comes before the folders or the files: the form of each of their fields, and their count.
func (h header) list() (forms []uint64, count uint64) {
	for range h.fixed(1) {
		h.variable() // what the field means
		forms = append(forms, h.variable())
	}
	return forms, h.variable()
}
