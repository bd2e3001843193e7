package vmfb

import (
	"encoding/binary"

	"github.com/gohal/gohal/internal/base/input"
)

// shape lists the slots of a flatbuffer table that are read, from slot 0 on.
type shape []slot

// slot describes a field of a table. The zero slot is one that is not read.
type slot struct {
	// size is that of a value in the table itself. Or else the field is the offset of a
	// vector, and element is the size of its elements.
	size, element uint64
	// tables, if not nil, says that the value or each element is the offset of such a table.
	tables shape
	// unions, if not nil, says that each element is the offset of one of these tables. The
	// slot before is a vector of bytes that says which. A nil shape is not read.
	unions []shape
}

const (
	offsetSize = 4
	// maxTables bounds the work of verifying, since many offsets may point to one table.
	maxTables = 1 << 18
)

var (
	uint32Slot  = slot{size: 4}
	uint64Slot  = slot{size: 8}
	stringSlot  = slot{element: 1}
	uint64sSlot = slot{element: 8}
)

func tableSlot(of shape) slot { return slot{size: offsetSize, tables: of} }

func tablesSlot(of shape) slot { return slot{element: offsetSize, tables: of} }

func unionsSlot(of ...shape) slot { return slot{element: offsetSize, unions: of} }

// verifier checks that every offset that generated accessors follow stays inside a
// flatbuffer, which Go's library does not. The buffer is smaller than 2 GiB.
type verifier struct {
	data              []byte
	tables, maxTables uint64
}

func verifyFlatbuffer(data []byte, root shape) error {
	v := verifier{data: data, maxTables: maxTables}
	return v.table(0, root)
}

func (v *verifier) need(at, n uint64, what string) error {
	if !input.Within(at, n, uint64(len(v.data))) {
		return input.Damaged("a flatbuffer's %s (%d bytes at offset %d) ends beyond its %d bytes", what, n, at, len(v.data))
	}
	return nil
}

func (v *verifier) uint16(at uint64) uint64 { return uint64(binary.LittleEndian.Uint16(v.data[at:])) }

func (v *verifier) uint32(at uint64) uint64 { return uint64(binary.LittleEndian.Uint32(v.data[at:])) }

// follow returns where the offset stored at the given place points, and the 32-bit word there.
func (v *verifier) follow(at uint64, what string) (to, word uint64, err error) {
	if err := v.need(at, offsetSize, "offset"); err != nil {
		return 0, 0, err
	}
	to = at + v.uint32(at)
	if err := v.need(to, offsetSize, what); err != nil {
		return 0, 0, err
	}
	return to, v.uint32(to), nil
}

// table checks the table that the offset at ref points to.
func (v *verifier) table(ref uint64, slots shape) error {
	const vtableHeaderSize = 4
	v.tables++
	if err := input.Limit("the number of a flatbuffer's tables", v.tables, v.maxTables); err != nil {
		return err
	}
	table, distance, err := v.follow(ref, "table")
	if err != nil {
		return err
	}
	vtable := table - uint64(int32(distance)) // wraps to a huge value if it lies before the start
	if err := v.need(vtable, vtableHeaderSize, "vtable"); err != nil {
		return err
	}
	vtableSize := v.uint16(vtable)
	if vtableSize < vtableHeaderSize || vtableSize%2 != 0 {
		return input.Damaged("a flatbuffer's vtable has %d bytes", vtableSize)
	}
	if err := v.need(vtable, vtableSize, "vtable"); err != nil {
		return err
	}
	var before []byte // the vector in the slot before, if any
	for i, s := range slots[:min(len(slots), int(vtableSize-vtableHeaderSize)/2)] {
		offset := v.uint16(vtable + vtableHeaderSize + 2*uint64(i))
		if offset == 0 || s.size+s.element == 0 {
			before = nil
		} else if before, err = v.field(table+offset, s, before); err != nil {
			return err
		}
	}
	return nil
}

// field checks the field at the given place, and returns its elements if it is a vector.
func (v *verifier) field(at uint64, s slot, kinds []byte) ([]byte, error) {
	switch {
	case s.element == 0 && s.tables == nil:
		return nil, v.need(at, s.size, "field")
	case s.element == 0:
		return nil, v.table(at, s.tables)
	}
	vector, length, err := v.follow(at, "vector")
	if err != nil {
		return nil, err
	}
	first := vector + offsetSize
	if err := v.need(first, length*s.element, "vector"); err != nil {
		return nil, err
	}
	switch {
	case s.tables != nil:
		for i := uint64(0); i < length && err == nil; i++ {
			err = v.table(first+i*offsetSize, s.tables)
		}
	case s.unions != nil:
		err = v.unions(first, length, kinds, s.unions)
	}
	return v.data[first:][:length*s.element], err
}

func (v *verifier) unions(first, length uint64, kinds []byte, shapes []shape) error {
	if length != uint64(len(kinds)) {
		return input.Damaged("a flatbuffer has %d unions, and the kinds of %d", length, len(kinds))
	}
	for i, kind := range kinds {
		if int(kind) >= len(shapes) || shapes[kind] == nil {
			continue
		}
		if err := v.table(first+uint64(i)*offsetSize, shapes[kind]); err != nil {
			return err
		}
	}
	return nil
}
