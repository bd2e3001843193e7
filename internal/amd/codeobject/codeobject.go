// Package codeobject reads one AMDGPU code object: an ELF shared object for the
// HSA runtime, of version 4, 5 or 6, as LLVM's AMDGPUUsage describes it.
//
// A runtime's loader trusts every offset in the file, so this package checks them
// all. Package container finds code objects inside other files.
package codeobject

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/base/input"
)

// MaxSize is the size in bytes of the largest code object that is read.
const MaxSize = 1 << 30

// Info describes a valid code object. It holds none of the code, and is not to be modified.
type Info struct {
	// Version is the code object version: 4, 5 or 6.
	Version int
	// Target is what the code needs of a device.
	Target target.ID
	// Kernels are in the order of the metadata, init and fini kernels among them. Those that it leaves out follow.
	Kernels []Kernel
	// Globals are the exported variables, sorted by name.
	Globals []Global
	// Undefined names, in sorted order, the symbols that relocations use and nothing defines.
	Undefined []string
	// PrintfFormats holds the entries of amdhsa.printf, by which the host reads a buffered printf.
	PrintfFormats []string
	// Stripped reports that there is no .symtab. ROCr 5.2 and 6.3 load such a file,
	// but find no kernel in it.
	Stripped bool
	// HasDWARF reports that there is debugging information.
	HasDWARF bool
	// ImageSize and ImageAlign describe the memory that the loaded code object takes.
	ImageSize, ImageAlign uint64

	kernelIndex map[string]int
	segments    []elf.ProgHeader
	relocations []relocation
}

// Global is a variable in device memory.
type Global struct {
	Name string
	// Offset is the variable's place in the loaded image.
	Offset uint64
	Size   uint64
}

// Object is a valid code object with its bytes.
type Object struct {
	*Info
	// ELF is the whole file, to be handed to a runtime's loader.
	ELF []byte
}

// Parse checks the code object in data. The result refers to data, which must not change.
func Parse(data []byte) (*Object, error) {
	info, err := Describe(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	return &Object{Info: info, ELF: data}, nil
}

// Describe makes the same checks as [Parse] on the size bytes of r, but reads only
// headers, tables, metadata and kernel descriptors.
func Describe(r io.ReaderAt, size int64) (*Info, error) {
	f, info, err := openFile(input.File(r, size))
	if err != nil {
		return nil, err
	}
	for _, step := range []func(*Info) error{
		f.readSegments, f.checkSections, f.checkZeros, f.readSymbols, checkManaged, f.readRelocations, f.checkDynamic, f.readKernels,
	} {
		if err := step(info); err != nil {
			return nil, err
		}
	}
	return info, nil
}

// Kernel returns the kernel with the given name, or nil.
func (in *Info) Kernel(name string) *Kernel {
	i, ok := in.kernelIndex[name]
	if !ok {
		return nil
	}
	return &in.Kernels[i]
}

// Global returns the variable with the given name, or nil.
func (in *Info) Global(name string) *Global {
	i, ok := slices.BinarySearchFunc(in.Globals, name, func(g Global, name string) int {
		return strings.Compare(g.Name, name)
	})
	if !ok {
		return nil
	}
	return &in.Globals[i]
}

// CheckLinked returns an error if the code object has undefined symbols. Call it
// before loading with ROCr, which binds an undefined function to a wrong address.
func (in *Info) CheckLinked() error {
	const shown = 8
	if len(in.Undefined) == 0 {
		return nil
	}
	names := strings.Join(in.Undefined[:min(shown, len(in.Undefined))], ", ")
	if more := len(in.Undefined) - shown; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Errorf("%w: the code object uses symbols that it does not define (%s); link it with the code or the device libraries that do",
		hal.ErrIncompatible, names)
}
