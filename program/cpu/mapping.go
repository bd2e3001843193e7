//go:build linux && (amd64 || arm64)

package cpu

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/base/raw"
)

// mapping is an object in memory, all of which can be read. It is unmapped once
// it is unreachable: closing a device does not wait for running workgroups, so
// only the collector knows when the last has ended.
type mapping struct {
	*object
	memory []byte
	base   uint64
}

// newMapping maps, relocates and protects o. It runs none of its code.
func newMapping(o *object) (*mapping, error) {
	if err := hostmem.CheckMapping(o.span); err != nil {
		return nil, err
	}
	memory, err := unix.Mmap(-1, 0, int(o.span), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("%w: mapping %d bytes of code: %w", hal.ErrOutOfMemory, o.span, err)
	}
	m := &mapping{object: o, memory: memory, base: raw.Address(memory)}
	runtime.AddCleanup(m, func(memory []byte) { _ = unix.Munmap(memory) }, memory)
	for _, s := range o.segments {
		copy(memory[s.Vaddr:], o.image[s.Off:][:s.Filesz])
	}
	for _, r := range o.relocations {
		binary.LittleEndian.PutUint64(memory[r.place:], m.base+r.target)
	}
	o.image, o.relocations = nil, nil
	if err := m.protect(); err != nil {
		return nil, fmt.Errorf("making the code executable: %w", err)
	}
	return m, nil
}

func (m *mapping) protect() (err error) {
	set := func(start, end uint64, access int) {
		if start = m.pageStart(start); start < end && err == nil {
			err = unix.Mprotect(m.memory[start:end], access)
		}
	}
	set(0, m.span, unix.PROT_READ)
	for _, s := range m.segments {
		switch flags, end := elf.ProgFlag(s.Flags), s.Vaddr+s.Memsz; {
		case flags&elf.PF_X != 0:
			syncInstructions(m.memory[m.pageStart(s.Vaddr) : s.Vaddr+s.Filesz])
			set(s.Vaddr, end, unix.PROT_READ|unix.PROT_EXEC)
		case flags&elf.PF_W != 0:
			set(s.Vaddr, end, unix.PROT_READ|unix.PROT_WRITE)
		}
	}
	if r := m.relro; r.Memsz != 0 {
		// Variables may follow it in its last page, which then stays writable.
		set(r.Vaddr, m.pageStart(r.Vaddr+r.Memsz), unix.PROT_READ)
	}
	return err
}

// function checks that address is in the mapping's code.
func (m *mapping) function(address uint64, what string) (ffi.Func, error) {
	if !m.holds(address-m.base, 1, elf.PF_X) {
		return 0, input.Damaged("%s is outside the code", what)
	}
	return ffi.Func(address), nil
}

// text returns the C string at address.
func (m *mapping) text(address uint64, what string) (string, error) {
	const maxLength = 4096
	rest := m.memory[min(address-m.base, m.span):]
	text, _, ok := bytes.Cut(rest[:min(len(rest), maxLength+1)], []byte{0})
	if !ok {
		return "", input.Damaged("%s is outside the file, or longer than %d bytes", what, maxLength)
	}
	return string(text), nil
}

// element decodes element i of the array at address.
func element[T any](m *mapping, address uint64, i uint32, what string) (T, error) {
	offset := min(address-m.base, m.span) + uint64(i)*uint64(binary.Size(new(T)))
	return input.Record[T](input.Bytes(m.memory), offset, what)
}

// initialisers returns the functions to call before any other.
func (m *mapping) initialisers() ([]ffi.Func, error) {
	addresses, err := input.Records[uint64](input.Bytes(m.memory), min(m.initArray, m.span), m.initArraySize, "the table of initialisers")
	if err != nil {
		return nil, err
	}
	if m.init != 0 {
		addresses = append([]uint64{m.base + m.init}, addresses...)
	}
	functions := make([]ffi.Func, len(addresses))
	for i, address := range addresses {
		if functions[i], err = m.function(address, "an initialiser"); err != nil {
			return nil, err
		}
	}
	return functions, nil
}
