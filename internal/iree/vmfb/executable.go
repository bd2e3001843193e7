package vmfb

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/ireefb"
)

const (
	amd1Magic = "AMD1"
	hip1Magic = "HIP1"
	cda1Magic = "CDA1"
)

// The shapes of the schemas in package ireefb.
var (
	sizeSlot    = slot{size: 12}
	modulesSlot = tablesSlot(shape{stringSlot})
	amd1Shape   = shape{stringSlot, tablesSlot(shape{stringSlot, sizeSlot, uint32Slot, uint64sSlot}), modulesSlot}
	hip1Shape   = shape{tablesSlot(shape{uint32Slot, stringSlot, sizeSlot, uint32Slot, uint32Slot, uint64sSlot}), modulesSlot}
	cda1Shape   = shape{tablesSlot(shape{uint32Slot, stringSlot, sizeSlot, uint32Slot, 7: stringSlot}), modulesSlot}
)

// executableHeader precedes the flatbuffer in recent releases of IREE.
type executableHeader struct {
	Magic       [4]byte
	Version     uint32
	ContentSize uint64
	_           [48]byte
}

// IsAMD1 reports whether head starts an executable of IREE's amdgpu target, with or without a header.
func IsAMD1(head []byte) bool { return hasHeader(head, amd1Magic) || hasIdentifier(head, amd1Magic) }

// IsHIP1 is [IsAMD1] for IREE's hip target.
func IsHIP1(head []byte) bool { return hasHeader(head, hip1Magic) || hasIdentifier(head, hip1Magic) }

// IsCDA1 is [IsAMD1] for IREE's cuda target.
func IsCDA1(head []byte) bool { return hasHeader(head, cda1Magic) || hasIdentifier(head, cda1Magic) }

func hasHeader(head []byte, magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }

// hasIdentifier looks where a flatbuffer has its magic: after the offset of its root.
func hasIdentifier(head []byte, magic string) bool {
	return len(head) >= offsetSize && bytes.HasPrefix(head[offsetSize:], []byte(magic))
}

// SkipHeader returns the flatbuffer of the executable in r, which may or may not have a header.
func SkipHeader(r *io.SectionReader) (*io.SectionReader, error) {
	head, err := input.Head(r, uint64(len(amd1Magic)))
	if err != nil || !hasHeader(head, amd1Magic) && !hasHeader(head, hip1Magic) && !hasHeader(head, cda1Magic) {
		return r, err
	}
	header, err := input.Record[executableHeader](r, 0, "the IREE executable's header")
	if err != nil {
		return nil, err
	}
	if header.Version != 0 {
		return nil, input.Unsupported("the %s executable has header version %d, and only 0 is supported", header.Magic, header.Version)
	}
	return input.Slice(r, uint64(binary.Size(header)), header.ContentSize, "the IREE executable")
}

// VerifyAMD1 checks a flatbuffer from [SkipHeader], and returns its root, whose accessors
// then stay inside data. Their offsets have 32 bits, so data must be smaller than 2 GiB.
func VerifyAMD1(data []byte) (*ireefb.AMDExecutable, error) {
	if err := verifyExecutable(data, amd1Magic, amd1Shape); err != nil {
		return nil, err
	}
	return ireefb.GetRootAsAMDExecutable(data, 0), nil
}

// VerifyHIP1 is [VerifyAMD1] for IREE's hip target.
func VerifyHIP1(data []byte) (*ireefb.HIPExecutable, error) {
	if err := verifyExecutable(data, hip1Magic, hip1Shape); err != nil {
		return nil, err
	}
	return ireefb.GetRootAsHIPExecutable(data, 0), nil
}

// VerifyCDA1 is [VerifyAMD1] for IREE's cuda target.
func VerifyCDA1(data []byte) (*ireefb.CUDAExecutable, error) {
	if err := verifyExecutable(data, cda1Magic, cda1Shape); err != nil {
		return nil, err
	}
	return ireefb.GetRootAsCUDAExecutable(data, 0), nil
}

func verifyExecutable(data []byte, magic string, root shape) error {
	if !hasIdentifier(data, magic) {
		return input.Damaged("the %s header is not followed by a flatbuffer of that kind", magic)
	}
	return verifyFlatbuffer(data, root)
}
