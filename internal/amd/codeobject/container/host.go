package container

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
)

var errHostOnly = errors.New("has no GPU code in a " + fatbinSection + " section")

// readHost adds the code of a program, a library or an object file for the CPU.
func (f *File) readHost(r *io.SectionReader) error {
	header, err := input.ELFHeader(r)
	if err != nil {
		return err
	}
	sections, err := input.Sections(r, header)
	if err != nil {
		return err
	}
	bundles, err := sectionData(r, sections, fatbinSection)
	if err != nil {
		return err
	}
	marker, err := sectionData(r, sections, kpackSection)
	if err != nil {
		return err
	}
	head, err := input.Head(bundles, sniffSize)
	switch {
	case err != nil:
		return err
	case marker.Size() > 0 && sniff(head) == "": // kpack leaves bundles in place that take less than a page
		return f.readKpacked(marker)
	case bundles.Size() > 0:
		return f.readBundles(bundles)
	}
	if err := refuseUnlinked(sections); err != nil && elf.Type(header.Type) == elf.ET_REL {
		return err
	}
	return fmt.Errorf("%w: the ELF file is for %v, and %w", hal.ErrIncompatible, elf.Machine(header.Machine), errHostOnly)
}

// sectionData returns what the file stores for a section, which is nothing if there is no such section.
func sectionData(r *io.SectionReader, sections []input.Section, name string) (*io.SectionReader, error) {
	i := slices.IndexFunc(sections, func(s input.Section) bool { return s.Name == name && s.Type != elf.SHT_NOBITS })
	if i < 0 {
		return io.NewSectionReader(r, 0, 0), nil
	}
	return input.Slice(r, sections[i].Offset, sections[i].Size, "section "+name)
}

// refuseUnlinked names the sections in which clang's two offload drivers keep device code until the link.
func refuseUnlinked(sections []input.Section) error {
	const found = "found LLVM bitcode from -fgpu-rdc, not machine code; compile it without -fgpu-rdc, or link the object files themselves: "
	for _, s := range sections {
		switch {
		case strings.HasPrefix(s.Name, bundleMagic):
			return input.Unsupported(found + "clang -fgpu-rdc --hip-link --no-offload-new-driver --offload-arch=PROCESSOR -shared -o LIBRARY.so OBJECTS")
		case s.Name == ".llvm.offloading":
			return input.Unsupported(found + "clang -fgpu-rdc --offload-link -shared -o LIBRARY.so OBJECTS")
		}
	}
	return nil
}
