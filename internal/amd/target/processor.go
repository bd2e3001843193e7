package target

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/gohal/gohal/hal"
)

// Processor is LLVM's name for a chip, such as "gfx90a", or for a generic family
// of chips, such as "gfx11-generic". It may be one that is newer than this package.
type Processor string

// Version is a processor's instruction set version: gfx90a is 9.0.10.
type Version struct {
	Major, Minor, Stepping uint32
}

type featureSet uint8

const (
	xnack featureSet = 1 << iota
	sramecc
)

type traits struct {
	mach     uint8 // EF_AMDGPU_MACH in the ELF header's flags
	features featureSet
	family   Processor
}

const (
	gfx9Generic   Processor = "gfx9-generic"
	gfx94Generic  Processor = "gfx9-4-generic"
	gfx101Generic Processor = "gfx10-1-generic"
	gfx103Generic Processor = "gfx10-3-generic"
	gfx11Generic  Processor = "gfx11-generic"
	gfx117Generic Processor = "gfx11-7-generic"
	gfx12Generic  Processor = "gfx12-generic"
	gfx125Generic Processor = "gfx12-5-generic"
	gfx13Generic  Processor = "gfx13-generic"
)

// processors follows the tables of LLVM's AMDGPUUsage. Chips before gfx900 are
// here because libraries still carry code for them. Every member has been in its
// family since generic version 1, so any version of generic code runs on it.
var processors = map[Processor]traits{
	"gfx600": {mach: 0x20},
	"gfx601": {mach: 0x21},
	"gfx602": {mach: 0x3a},
	"gfx700": {mach: 0x22},
	"gfx701": {mach: 0x23},
	"gfx702": {mach: 0x24},
	"gfx703": {mach: 0x25},
	"gfx704": {mach: 0x26},
	"gfx705": {mach: 0x3b},
	"gfx801": {mach: 0x28, features: xnack},
	"gfx802": {mach: 0x29},
	"gfx803": {mach: 0x2a},
	"gfx805": {mach: 0x3c},
	"gfx810": {mach: 0x2b, features: xnack},

	"gfx900": {mach: 0x2c, features: xnack, family: gfx9Generic},
	"gfx902": {mach: 0x2d, features: xnack, family: gfx9Generic},
	"gfx904": {mach: 0x2e, features: xnack, family: gfx9Generic},
	"gfx906": {mach: 0x2f, features: xnack | sramecc, family: gfx9Generic},
	"gfx908": {mach: 0x30, features: xnack | sramecc},
	"gfx909": {mach: 0x31, features: xnack, family: gfx9Generic},
	"gfx90a": {mach: 0x3f, features: xnack | sramecc},
	"gfx90c": {mach: 0x32, features: xnack, family: gfx9Generic},
	"gfx940": {mach: 0x40, features: xnack | sramecc, family: gfx94Generic},
	"gfx941": {mach: 0x4b, features: xnack | sramecc, family: gfx94Generic},
	"gfx942": {mach: 0x4c, features: xnack | sramecc, family: gfx94Generic},
	"gfx950": {mach: 0x4f, features: xnack | sramecc, family: gfx94Generic},

	"gfx1010": {mach: 0x33, features: xnack, family: gfx101Generic},
	"gfx1011": {mach: 0x34, features: xnack, family: gfx101Generic},
	"gfx1012": {mach: 0x35, features: xnack, family: gfx101Generic},
	"gfx1013": {mach: 0x42, features: xnack, family: gfx101Generic},
	"gfx1030": {mach: 0x36, family: gfx103Generic},
	"gfx1031": {mach: 0x37, family: gfx103Generic},
	"gfx1032": {mach: 0x38, family: gfx103Generic},
	"gfx1033": {mach: 0x39, family: gfx103Generic},
	"gfx1034": {mach: 0x3e, family: gfx103Generic},
	"gfx1035": {mach: 0x3d, family: gfx103Generic},
	"gfx1036": {mach: 0x45, family: gfx103Generic},

	"gfx1100": {mach: 0x41, family: gfx11Generic},
	"gfx1101": {mach: 0x46, family: gfx11Generic},
	"gfx1102": {mach: 0x47, family: gfx11Generic},
	"gfx1103": {mach: 0x44, family: gfx11Generic},
	"gfx1150": {mach: 0x43, family: gfx11Generic},
	"gfx1151": {mach: 0x4a, family: gfx11Generic},
	"gfx1152": {mach: 0x55, family: gfx11Generic},
	"gfx1153": {mach: 0x58, family: gfx11Generic},
	"gfx1170": {mach: 0x5d, family: gfx117Generic},
	"gfx1171": {mach: 0x5e, family: gfx117Generic},
	"gfx1172": {mach: 0x5c, family: gfx117Generic},

	"gfx1200": {mach: 0x48, family: gfx12Generic},
	"gfx1201": {mach: 0x4e, family: gfx12Generic},
	"gfx1250": {mach: 0x49, features: xnack | sramecc, family: gfx125Generic},
	"gfx1251": {mach: 0x5a, features: xnack | sramecc, family: gfx125Generic},
	"gfx1310": {mach: 0x50, family: gfx13Generic},

	gfx9Generic:   {mach: 0x51, features: xnack},
	gfx94Generic:  {mach: 0x5f, features: xnack | sramecc},
	gfx101Generic: {mach: 0x52, features: xnack},
	gfx103Generic: {mach: 0x53},
	gfx11Generic:  {mach: 0x54},
	gfx117Generic: {mach: 0x62},
	gfx12Generic:  {mach: 0x59},
	gfx125Generic: {mach: 0x5b, features: xnack | sramecc},
	gfx13Generic:  {mach: 0x63},
}

var (
	chipName    = regexp.MustCompile(`^gfx([1-9][0-9]?)([0-9a-f])([0-9a-f])$`)
	genericName = regexp.MustCompile(`^gfx([1-9][0-9]?)(?:-([0-9a-f]))?-generic$`)
)

// FromKFD returns the processor of a topology node's gfx_target_version, which
// packs the version in decimal: 90010 is gfx90a.
func FromKFD(gfxTargetVersion uint32) (Processor, error) {
	return FromVersion(Version{gfxTargetVersion / 10000, gfxTargetVersion / 100 % 100, gfxTargetVersion % 100})
}

// FromVersion returns the chip of a version. In its name the major version is
// decimal, and the minor version and the stepping are one hex digit each.
func FromVersion(v Version) (Processor, error) {
	if v.Major == 0 || v.Major > 99 || v.Minor > 0xf || v.Stepping > 0xf {
		return "", fmt.Errorf("%w: %d.%d.%d is not the version of an AMD GPU", hal.ErrInvalidArgument, v.Major, v.Minor, v.Stepping)
	}
	return Processor(fmt.Sprintf("gfx%d%x%x", v.Major, v.Minor, v.Stepping)), nil
}

// KFD returns the version as a gfx_target_version.
func (v Version) KFD() uint32 { return v.Major*10000 + v.Minor*100 + v.Stepping }

// Version returns the version that p's name spells. What a generic name leaves
// out is zero, and so is the version of a malformed name.
func (p Processor) Version() Version {
	if m := chipName.FindStringSubmatch(string(p)); m != nil {
		return Version{digits(m[1], 10), digits(m[2], 16), digits(m[3], 16)}
	}
	if m := genericName.FindStringSubmatch(string(p)); m != nil {
		return Version{Major: digits(m[1], 10), Minor: digits(m[2], 16)}
	}
	return Version{}
}

func digits(s string, base int) uint32 {
	n, err := strconv.ParseUint(s, base, 32)
	if err != nil {
		return 0
	}
	return uint32(n)
}

// Known reports whether this package knows p's features and family.
func (p Processor) Known() bool {
	_, ok := processors[p]
	return ok
}

// IsGeneric reports whether p names a family of chips.
func (p Processor) IsGeneric() bool { return genericName.MatchString(string(p)) }

// Family returns the generic processor whose code runs on the chip p, or "" if there is none.
func (p Processor) Family() Processor { return processors[p].family }

// hasXNACK reports whether p is known to have a mode that retries page faults.
func (p Processor) hasXNACK() bool { return processors[p].features&xnack != 0 }

// hasSRAMECC reports whether p is known to have a mode that protects its SRAM with ECC.
func (p Processor) hasSRAMECC() bool { return processors[p].features&sramecc != 0 }
