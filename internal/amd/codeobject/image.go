package codeobject

import (
	"encoding/binary"
	"fmt"

	"github.com/gohal/gohal/hal"
)

// Layout writes into image what device memory must hold for the code object to run
// at the address base: the segments, zeros between them, and every relocation applied.
// The image has at least ImageSize bytes, and base is a multiple of ImageAlign.
func (o *Object) Layout(image []byte, base uint64) error {
	if uint64(len(image)) < o.ImageSize || base%o.ImageAlign != 0 {
		return fmt.Errorf("%w: the code object needs %d bytes aligned to %d, and was given %d bytes at %#x",
			hal.ErrInvalidArgument, o.ImageSize, o.ImageAlign, len(image), base)
	}
	if err := o.CheckLinked(); err != nil {
		return err
	}
	clear(image[:o.ImageSize])
	for _, s := range o.segments {
		copy(image[s.Vaddr:], o.ELF[s.Off:s.Off+s.Filesz])
	}
	for _, r := range o.relocations {
		place, address := image[r.offset:], base+r.value
		switch r.kind {
		case relocAbs64, relocRelative64:
			binary.LittleEndian.PutUint64(place, address)
		case relocAbs32, relocAbs32Lo:
			binary.LittleEndian.PutUint32(place, uint32(address))
		case relocAbs32Hi:
			binary.LittleEndian.PutUint32(place, uint32(address>>32))
		}
	}
	return nil
}
