package container

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/base/input"
)

func unknownFormat(head []byte) error {
	if err := nearMiss(head); err != nil {
		return err
	}
	if len(head) == 0 {
		return fmt.Errorf("%w: it is empty", hal.ErrMalformed)
	}
	return fmt.Errorf("%w: it starts with %q, and is not a code object, an offload bundle, a host or static library, a kpack archive, an IREE executable or a .vmfb",
		hal.ErrMalformed, head[:min(len(head), 16)])
}

var errSPIRV = input.Unsupported("found SPIR-V, not machine code; " +
	"compile it with --offload-arch=PROCESSOR in place of amdgcnspirv, or in IREE without --iree-rocm-use-spirv")

// nearMiss names the formats that GPU compilers write and that cannot be loaded.
func nearMiss(head []byte) error {
	const identifierOffset = 4 // of a flatbuffer's magic
	switch {
	case hasAt(head, 0, "BC\xc0\xde"), hasAt(head, 0, "\xde\xc0\x17\x0b"): // bare, or in LLVM's wrapper
		return input.Unsupported("found LLVM bitcode, not machine code; compile it without -emit-llvm, -flto and -fgpu-rdc, or link it: " +
			"clang -target amdgcn-amd-amdhsa -mcpu=PROCESSOR -o FILE.hsaco FILE.bc")
	case hasAt(head, 0, "\x10\xff\x10\xad"):
		return input.Unsupported("found an LLVM offload binary, which holds bitcode or other input for the linker; compile it without -fgpu-rdc")
	case hasAt(head, 0, "\x03\x02\x23\x07"), hasAt(head, 0, "\x07\x23\x02\x03"): // in either byte order
		return errSPIRV
	case hasAt(head, identifierOffset, "ROCM"):
		return input.Unsupported("found an IREE executable in the ROCM format, which HIP1 replaced; compile it with a newer IREE")
	default:
		return nil
	}
}

// addForeign notes the name of something that is passed over, for errors.
func (f *File) addForeign(name string) {
	const kept = 8
	f.spirv = f.spirv || strings.HasSuffix(name, "amdgcnspirv")
	if len(f.foreign) < kept && !slices.Contains(f.foreign, name) {
		f.foreign = append(f.foreign, name)
	}
}

func (f *File) foreignNote() string {
	if len(f.foreign) == 0 {
		return ""
	}
	return fmt.Sprintf(" (passed over: %.100q)", f.foreign)
}

// readPart calls read, which adds the entries of a part of the file. If the part
// cannot be read, that is noted and the other parts still count, unless a limit is reached.
func (f *File) readPart(name string, read func() error) error {
	err := read()
	part := &Entry{Name: name, Group: -1, err: err}
	if err == nil || errors.Is(err, hal.ErrOutOfRange) {
		return part.wrap(err)
	}
	f.unreadable = append(f.unreadable, part)
	return f.budget.addName(name)
}

// withUnreadable adds to the error that something is missing the part that might have had it.
func (f *File) withUnreadable(err error) error {
	if len(f.unreadable) == 0 {
		return err
	}
	part := f.unreadable[0]
	return fmt.Errorf("%w; a part of the file cannot be loaded: %w", err, part.wrap(part.err))
}

// noCode says why the file has no entries.
func (f *File) noCode() error {
	switch {
	case len(f.unreadable) > 0:
		return f.unreadable[0].wrap(f.unreadable[0].err)
	case f.spirv:
		return errSPIRV
	case len(f.kpackPaths) > 0:
		return fmt.Errorf("%w: the file's GPU code was moved out of it; %s", hal.ErrIncompatible, f.kpackRemedy("gfx*"))
	default:
		return fmt.Errorf("%w: the file (%s) holds no code for an AMD GPU%s", hal.ErrIncompatible, f.Format, f.foreignNote())
	}
}

// mismatch says why no entry suits a device.
func (f *File) mismatch(device Device) error {
	const shown = 64
	remedy := f.remedy(device.Target)
	var targets []string
	for _, e := range f.Entries {
		if name := e.Target.String(); len(targets) < shown && !slices.Contains(targets, name) {
			targets = append(targets, name)
		}
	}
	if i := slices.IndexFunc(f.Entries, func(e *Entry) bool { return e.Target.RunsOn(device.Target) }); i >= 0 {
		remedy = fmt.Sprintf("the %v code would run, but this ROCr is too old for generic targets: use ROCm 6.4 or later, or %s", f.Entries[i].Target, remedy)
	}
	return f.withUnreadable(fmt.Errorf("%w: the file has code for %s%s, and the device is %v; %s",
		hal.ErrIncompatible, strings.Join(targets, ", "), f.foreignNote(), device.Target, remedy))
}

// remedy says how to get code for a device, in the words of the tool that made the file.
func (f *File) remedy(device target.ID) string {
	// Every compiler takes a bare processor, but clang not beside a build of it that sets a feature.
	wanted := target.ID{Processor: device.Processor}
	for _, e := range f.Entries {
		if e.Target.Processor != device.Processor {
			continue
		}
		if e.Target.XNACK != target.Any {
			wanted.XNACK = device.XNACK
		}
		if e.Target.SRAMECC != target.Any {
			wanted.SRAMECC = device.SRAMECC
		}
	}
	switch {
	case len(f.kpackPaths) > 0:
		return f.kpackRemedy(device.Processor)
	case f.Format == IREEModule || f.Format == IREEHIP1 || f.Format == IREEAMD1:
		return fmt.Sprintf("compile it for %s, with no target features", device.Processor) // IREE takes no target id
	default:
		return fmt.Sprintf("compile it for %v", wanted)
	}
}
