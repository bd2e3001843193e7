package target

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
)

// The fields of e_flags in code objects v4 to v6.
const (
	machMask            = 0xff
	xnackShift          = 8
	srameccShift        = 10
	genericVersionShift = 24
)

// FromELFFlags returns the target in the e_flags of a code object v4 to v6. Its Processor
// is empty if the table of chips lacks the number. The object's metadata then has the name.
func FromELFFlags(flags uint32) (ID, error) {
	if flags&machMask == 0 {
		return ID{}, fmt.Errorf("%w: the ELF flags name no processor", hal.ErrUnsupported)
	}
	c, _ := chip.ByMach(uint8(flags & machMask))
	settings := [4]Feature{Any, Any, Off, On} // the first stands for "unsupported"
	id := ID{Processor: Processor(c.Name), SRAMECC: settings[flags>>srameccShift&3], XNACK: settings[flags>>xnackShift&3]}
	if err := id.checkFeatures(c); err != nil {
		return ID{}, fmt.Errorf("%w: ELF flags %#x: %w", hal.ErrMalformed, flags, err)
	}
	if c.Generic && flags>>genericVersionShift == 0 {
		return ID{}, fmt.Errorf("%w: ELF flags %#x: %s code has no generic version", hal.ErrMalformed, flags, id.Processor)
	}
	return id, nil
}
