package target

import (
	"fmt"

	"github.com/gohal/gohal/internal/amd/chip"
)

// The fields of e_flags in code objects v4 to v6.
const (
	machMask     = 0xff
	xnackShift   = 8
	srameccShift = 10
)

// FromELFFlags returns the target in the e_flags of a code object v4 to v6. If the table
// of chips lacks the processor, its name is like "unknown-0xfe", which no device has.
func FromELFFlags(flags uint32) ID {
	mach := uint8(flags & machMask)
	c, listed := chip.ByMach(mach)
	if !listed {
		c.Name = fmt.Sprintf("unknown-%#02x", mach)
	}
	settings := [4]Feature{Any, Any, Off, On} // the first stands for "unsupported"
	return ID{Processor: Processor(c.Name), SRAMECC: settings[flags>>srameccShift&3], XNACK: settings[flags>>xnackShift&3]}
}
