package codeobject

import (
	"encoding/binary"
	"fmt"

	"github.com/gohal/gohal/hal"
)

const (
	// sparseZeros is how many zeros make it worth a loader's while not to copy them.
	sparseZeros = 16 << 20
	// extentAlign is what an extent's offset is a multiple of.
	extentAlign = 4096
)

// Extent is a range of the loaded image.
type Extent struct{ Offset, Size uint64 }

func (e Extent) end() uint64 { return e.Offset + e.Size }

// Whole returns all of the loaded image.
func (in *Info) Whole() Extent { return Extent{Size: in.ImageSize} }

// Stored returns, in order, the parts of the image whose bytes come from the file. The rest is zeros.
// Each starts on a page.
func (in *Info) Stored() []Extent {
	var extents []Extent
	for _, s := range in.segments {
		if s.Filesz == 0 {
			continue
		}
		start := s.Vaddr &^ (extentAlign - 1)
		if last := len(extents) - 1; last >= 0 && start <= extents[last].end()+extentAlign {
			start, extents = extents[last].Offset, extents[:last]
		}
		extents = append(extents, Extent{start, s.Vaddr + s.Filesz - start})
	}
	return extents
}

// Sparse reports whether the image has many bytes outside [Info.Stored], as it does for a large
// array with no initial value. A small file can ask for gigabytes of them.
func (in *Info) Sparse() bool {
	zeros := in.ImageSize
	for _, e := range in.Stored() {
		zeros -= e.Size
	}
	return zeros > sparseZeros
}

// StoredSize returns how many bytes at the start of a variable come from the file. The rest is zeros.
func (in *Info) StoredSize(g Global) (size uint64) {
	for _, s := range in.segments {
		if s.Vaddr <= g.Offset && g.Offset < s.Vaddr+s.Filesz {
			size = min(g.Size, s.Vaddr+s.Filesz-g.Offset)
		}
	}
	return size
}

// Layout writes into image what device memory must hold for the code object to run
// at the address base: the segments, zeros between them, and every relocation applied.
// The image has at least ImageSize bytes, and base is a multiple of ImageAlign.
func (o *Object) Layout(image []byte, base uint64) error {
	return o.LayoutExtent(image, o.Whole(), base)
}

// LayoutExtent is like Layout for [Info.Whole] or one of [Info.Stored], which goes at the start of part.
func (o *Object) LayoutExtent(part []byte, e Extent, base uint64) error {
	if uint64(len(part)) < e.Size || base%o.ImageAlign != 0 {
		return fmt.Errorf("%w: the code object needs %d bytes aligned to %d, and was given %d bytes at %#x",
			hal.ErrInvalidArgument, e.Size, o.ImageAlign, len(part), base)
	}
	if err := o.CheckLinked(); err != nil {
		return err
	}
	clear(part[:e.Size])
	for _, s := range o.segments {
		if s.Vaddr-e.Offset < e.Size {
			copy(part[s.Vaddr-e.Offset:], o.ELF[s.Off:s.Off+s.Filesz])
		}
	}
	for _, r := range o.relocations {
		if r.offset-e.Offset >= e.Size {
			continue
		}
		place, address := part[r.offset-e.Offset:], base+r.value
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
