package cuda

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/iree/vmfb"
)

const (
	// maxImageBytes bounds an executable, which CUDA takes in one piece.
	maxImageBytes = 1 << 30

	fatbinMagic = "\x50\xed\x55\xba"
	// elfVersionOffset is the place of e_version in an ELF header.
	elfVersionOffset = 20
)

// image is an executable that is fit to hand to CUDA.
type image struct {
	// code ends in a zero byte, as PTX must.
	code []byte
	// ptx is nil for a binary format.
	ptx *ptx
	// iree is set, and nothing else, for an executable of IREE's.
	iree []ireeModule
}

// readImage tells the formats apart. CUDA is given no length and trusts the
// sizes within a file, so those are checked here.
func readImage(src hal.Source) (image, error) {
	switch {
	case src.Data == nil:
		return image{}, fmt.Errorf("%w: Go kernels run on the local driver; this one takes PTX, cubins and fatbins", hal.ErrIncompatible)
	case src.Size > maxImageBytes:
		return image{}, fmt.Errorf("%w: the file has %d bytes, and the limit is %d", hal.ErrOutOfRange, src.Size, maxImageBytes)
	}
	code, err := hostmem.Make[byte](src.Size + 1)
	if err != nil {
		return image{}, err
	}
	img := image{code: code}
	data := img.code[:src.Size]
	n, err := io.ReadFull(io.NewSectionReader(src.Data, 0, src.Size), data)
	starts := func(magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }
	switch {
	case err != nil:
		err = fmt.Errorf("reading byte %d of %d: %w", n, src.Size, err)
	case starts(elf.ELFMAG):
		err = checkCubin(data)
	case starts(fatbinMagic):
		err = checkFatbin(data)
	case vmfb.IsCDA1(data):
		modules, err := readIREE(data)
		return image{iree: modules}, err
	case vmfb.IsModule(data):
		err = fmt.Errorf("%w: the file is a whole IREE program; load it with package program", hal.ErrIncompatible)
	case starts("__CLANG_OFFLOAD_BUNDLE__"), starts("CCOB"):
		err = fmt.Errorf("%w: the file is an offload bundle; this device takes PTX, cubins and fatbins", hal.ErrIncompatible)
	default:
		img.ptx, err = parsePTX(data)
	}
	return img, err
}

func checkCubin(data []byte) error {
	var header elf.Header64
	if _, err := binary.Decode(data, binary.LittleEndian, &header); err != nil {
		return fmt.Errorf("%w: the ELF header is cut short", hal.ErrMalformed)
	}
	if machine := elf.Machine(header.Machine); machine != elf.EM_CUDA {
		return fmt.Errorf("%w: the file is ELF for %v, not a cubin", hal.ErrIncompatible, machine)
	}
	// The ptxas of CUDA 12 writes its own version where debug/elf insists on 1.
	// CUDA gets the header as it was.
	defer copy(data, bytes.Clone(data[:binary.Size(header)]))
	data[elf.EI_VERSION] = byte(elf.EV_CURRENT)
	binary.LittleEndian.PutUint32(data[elfVersionOffset:], uint32(elf.EV_CURRENT))
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return fmt.Errorf("%w: cubin: %w", hal.ErrMalformed, err)
	}
	for _, s := range file.Sections {
		// NVIDIA's own types of section include some that take no room in the file.
		if s.Type != elf.SHT_NOBITS && s.Type < elf.SHT_LOPROC && !within(data, s.Offset, s.FileSize) {
			return fmt.Errorf("%w: the cubin has %d bytes, and its section %s ends past them", hal.ErrMalformed, len(data), s.Name)
		}
	}
	if !within(data, header.Phoff, uint64(header.Phnum)*uint64(header.Phentsize)) {
		return fmt.Errorf("%w: the cubin has %d bytes, and its program headers end past them", hal.ErrMalformed, len(data))
	}
	return nil
}

// checkFatbin follows the sizes in a fatbin's header and in those of its entries.
func checkFatbin(data []byte) error {
	const leastHeader = 16
	le, cut := binary.LittleEndian, fmt.Errorf("%w: the fatbin has %d bytes, and its headers do not fit them", hal.ErrMalformed, len(data))
	if len(data) < leastHeader {
		return cut
	}
	header, size := uint64(le.Uint16(data[6:])), le.Uint64(data[8:])
	if header < leastHeader || !within(data, header, size) {
		return cut
	}
	for entries := data[header : header+size]; len(entries) > 0; entries = entries[header+size:] {
		if len(entries) < leastHeader {
			return cut
		}
		header, size = uint64(le.Uint32(entries[4:])), le.Uint64(entries[8:])
		if header < leastHeader || !within(entries, header, size) {
			return cut
		}
	}
	return nil
}

func within(data []byte, offset, size uint64) bool {
	return offset <= uint64(len(data)) && size <= uint64(len(data))-offset
}
