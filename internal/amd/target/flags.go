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
	if id.Processor.IsGeneric() && flags>>genericVersionShift == 0 {
		return ID{}, fmt.Errorf("%w: ELF flags %#x: %s code has no generic version", hal.ErrMalformed, flags, id.Processor)
	}
	return id, nil
}
