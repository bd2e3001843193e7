package chip

import (
	"fmt"
	"strconv"
	"strings"
)

// Version is a processor's instruction set version: gfx90a is 9.0.10. What a
// generic processor's name leaves out is zero.
type Version struct {
	Major, Minor, Stepping uint32
}

// FromKFD unpacks a topology node's gfx_target_version, which has two decimal
// digits for each part: 90010 is gfx90a.
func FromKFD(gfxTargetVersion uint32) Version {
	return Version{gfxTargetVersion / 10000, gfxTargetVersion / 100 % 100, gfxTargetVersion % 100}
}

// KFD returns the version as a gfx_target_version.
func (v Version) KFD() uint32 { return v.Major*10000 + v.Minor*100 + v.Stepping }

// name spells the major version in decimal, and the others as one hex digit each.
// It returns "" if they do not fit.
func (v Version) name() string {
	if v.Major == 0 || v.Major > 99 || v.Minor > 0xf || v.Stepping > 0xf {
		return ""
	}
	return fmt.Sprintf("gfx%d%x%x", v.Major, v.Minor, v.Stepping)
}

// parseName reads a name such as gfx90a, gfx11-generic or gfx10-3-generic. A
// malformed one gives the zero version.
func parseName(name string) (v Version, generic bool) {
	digits, ok := strings.CutPrefix(name, "gfx")
	if !ok {
		return Version{}, false
	}
	// A generic name is read as that of its family's first chip.
	if digits, generic = strings.CutSuffix(digits, "-generic"); generic {
		major, minor, hasMinor := strings.Cut(digits, "-")
		if !hasMinor {
			minor = "0"
		}
		if len(minor) != 1 {
			return Version{}, false
		}
		digits = major + minor + "0"
	}
	n := len(digits)
	if n < 3 {
		return Version{}, false
	}
	v = Version{number(digits[:n-2], 10), number(digits[n-2:n-1], 16), number(digits[n-1:], 16)}
	if v.name() != "gfx"+digits {
		return Version{}, false
	}
	return v, generic
}

// number returns 0 for bad digits, which parseName notices by spelling the version again.
func number(digits string, base int) uint32 {
	n, _ := strconv.ParseUint(digits, base, 8)
	return uint32(n)
}
