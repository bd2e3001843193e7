// Package chip is the one table of AMD GPUs: what each is called, and how it
// differs from the others. Code elsewhere asks for a trait, and never compares
// names or versions.
//
// What follows from a chip's version is a rule in traits.go, which also covers the
// chips that came after this package. The rest is a row in table.go.
//
// A look-up searches the table, so keep its result instead of repeating it.
package chip

import (
	"cmp"
	"slices"
)

// CommonLDSBytes is the LDS that a workgroup can have on most chips, and the least from gfx900 on.
const CommonLDSBytes = 64 << 10

// MaxGroupItems is the most work-items that a workgroup can have, on every chip.
const MaxGroupItems = 1024

// commonVGPRBytes is the vector register file of a compute unit on most chips.
const commonVGPRBytes = 256 << 10

// Chip is a processor in LLVM's sense: a chip such as gfx90a, or a generic
// processor such as gfx11-generic, whose code runs on a whole family of chips.
type Chip struct {
	// Name is LLVM's.
	Name    string
	Version Version
	// Generic marks a generic processor.
	Generic bool
	Traits

	// The other fields come from the table. A chip that it lacks has the common
	// sizes and the family of its siblings, and nothing else.

	// Mach is EF_AMDGPU_MACH, the processor's number in the flags of an ELF header.
	Mach uint8
	// XNACK is set if it has a mode that retries page faults, and SRAMECC if it has
	// one that protects its SRAM with ECC. Code may be built for either setting.
	XNACK, SRAMECC bool
	// Family names the generic processor whose code runs on it, if there is one.
	Family string
	// LLVM is the release that builds gohal's embedded kernels for it, or 0 if none does.
	LLVM int
	// LDSBytes is the most LDS that a workgroup can have.
	LDSBytes uint32
	// VGPRBytes is the size that Linux assumes for a compute unit's vector and
	// accumulation registers. A queue's save area must be sized by it.
	VGPRBytes uint32

	// ISA is nil unless the instruction set is described well enough to execute.
	ISA *ISA
	// Board is one product that is built on the chip, or nil.
	Board *Board
}

// ByName returns the processor with LLVM's name, which need not be in the table.
// If the name is malformed, the result's Version is zero.
func ByName(name string) Chip {
	c := Chip{Name: name}
	for i := range table {
		if table[i].Name == name {
			c = table[i]
			break
		}
	}
	c.Version, c.Generic = parseName(name)
	if !c.Listed() && !c.Generic && c.Version != (Version{}) {
		c.Family = siblingsFamily(name)
	}
	return c.completed()
}

// siblingsFamily returns the family of the chips whose names differ from this one only in
// the stepping, if they all have the same. So far LLVM has put each such newcomer in it.
func siblingsFamily(name string) string {
	withoutStepping := func(name string) string { return name[:len(name)-1] }
	var families []string
	for i := range table {
		if withoutStepping(table[i].Name) == withoutStepping(name) {
			families = append(families, table[i].Family)
		}
	}
	families = slices.Compact(families)
	if len(families) != 1 {
		return ""
	}
	return families[0]
}

// ByVersion returns the chip of a version, which need not be in the table. If no
// name can spell the version, the result's Name is empty.
func ByVersion(v Version) Chip {
	if name := v.name(); name != "" {
		return ByName(name)
	}
	return Chip{Version: v}.completed()
}

// ByMach returns the processor with a number from an ELF header, if the table has it.
func ByMach(mach uint8) (Chip, bool) {
	i := slices.IndexFunc(table, func(c Chip) bool { return c.Mach == mach })
	if i < 0 {
		return Chip{}, false
	}
	return ByName(table[i].Name), true
}

// All returns the processors of the table: the chips by rising version, then the generic ones.
func All() []Chip {
	all := make([]Chip, len(table))
	for i := range table {
		all[i] = ByName(table[i].Name)
	}
	return all
}

// Listed reports whether the table has the processor. If not, its modes are unknown.
func (c Chip) Listed() bool { return c.Mach != 0 }

// Baseline names the processor whose code runs on this chip as long as it keeps to
// the basic instructions, so that one build serves a line of chips.
func (c Chip) Baseline() string {
	if c.Version.isMI300Line() {
		return "gfx942" // LLVM 19 has no generic processor for these
	}
	return cmp.Or(c.Family, c.Name)
}

// completed fills in what a row leaves out.
func (c Chip) completed() Chip {
	c.Traits = traitsOf(c.Version)
	c.LDSBytes = cmp.Or(c.LDSBytes, CommonLDSBytes)
	c.VGPRBytes = cmp.Or(c.VGPRBytes, commonVGPRBytes)
	return c
}
