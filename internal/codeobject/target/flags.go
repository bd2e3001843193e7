package target

import (
	"fmt"

	"github.com/gohal/gohal/hal"
)

// The fields of e_flags in code objects v4 to v6.
const (
	machMask            = 0xff
	xnackShift          = 8
	srameccShift        = 10
	genericVersionShift = 24
)

// FromELFFlags returns the target in the e_flags of a code object v4 to v6.
func FromELFFlags(flags uint32) (ID, error) {
	settings := [4]Feature{Any, Any, Off, On} // the first stands for "unsupported"
	id := ID{SRAMECC: settings[flags>>srameccShift&3], XNACK: settings[flags>>xnackShift&3]}
	for p, t := range processors {
		if uint32(t.mach) == flags&machMask {
			id.Processor = p
			break
		}
	}
	if id.Processor == "" {
		return ID{}, fmt.Errorf("%w: the ELF flags name processor %#x, which this version of gohal does not know", hal.ErrUnsupported, flags&machMask)
	}
	if err := id.checkFeatures(); err != nil {
		return ID{}, fmt.Errorf("%w: ELF flags %#x: %w", hal.ErrMalformed, flags, err)
	}
	if id.Processor.IsGeneric() && GenericVersion(flags) == 0 {
		return ID{}, fmt.Errorf("%w: ELF flags %#x: %s code has no generic version", hal.ErrMalformed, flags, id.Processor)
	}
	return id, nil
}

// GenericVersion returns the revision of the generic family in a code object's
// e_flags. It starts at 1, and is 0 in code for one chip.
func GenericVersion(flags uint32) int { return int(flags >> genericVersionShift) }
