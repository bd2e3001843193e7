package rocr

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/base/hostmem"
)

type module struct {
	closer
	api                *api
	agent              agent
	reader, executable handle
	// unpin lets go of the code object, which ROCr and debuggers read for as long as it is loaded.
	unpin func()
}

// Load implements [hsa.Runtime].
func (r *client) Load(gpu int, image []byte) (hsa.Module, error) {
	g, err := r.gpu(gpu)
	if err != nil {
		return nil, err
	}
	if len(image) == 0 {
		return nil, fmt.Errorf("%w: the code object is empty", hal.ErrMalformed)
	}
	m := &module{api: r.api, agent: g.agent, unpin: func() {}}
	m.release = m.unload
	if image, err = hostmem.Clone(image); err != nil {
		return nil, err
	}
	// ROCr copies the code with a kernel, and waits for that.
	err = r.faults.race(func() error {
		size := loadedSize(image)
		err := cmp.Or(r.checkRoom(g, size), hostmem.Check(size)) // ROCr keeps a copy of the image.
		if err == nil {
			err = r.explainRefusal(g, size, m.load(image))
		}
		if err == nil {
			err = r.faults.check() // If so, nobody is left to close the module.
		}
		if err != nil {
			return errors.Join(err, m.Close())
		}
		return nil
	})
	if statusInvalidCodeObject.is(err) { // It has been validated.
		err = fmt.Errorf("%s may be too old for its version or its target: %w", r.info.Name, err)
	}
	if err != nil {
		return nil, fmt.Errorf("loading a code object on %s: %w", g.Target, err)
	}
	return m, nil
}

// loadedSize returns the memory that a code object's segments span, or zero if it has none.
func loadedSize(image []byte) (size int64) {
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return 0
	}
	for _, segment := range file.Progs {
		size = max(size, int64(segment.Vaddr+segment.Memsz))
	}
	return size
}

func (m *module) load(image []byte) (err error) {
	var start uintptr
	start, m.unpin = ffi.Pin(image)
	if m.reader, err = get[handle](m.api.createReader, ffi.Int(start), ffi.Int(len(image))); err != nil {
		return err
	}
	if m.executable, err = get[handle](m.api.createModule, ffi.Int(profileFull), ffi.Int(roundingDefault), ffi.Arg{}); err != nil {
		return err
	}
	if err := m.api.loadModule.do(ffi.Int(m.executable), ffi.Int(m.agent), ffi.Int(m.reader), ffi.Arg{}, ffi.Arg{}); err != nil {
		return err
	}
	return m.api.freezeModule.do(ffi.Int(m.executable), ffi.Arg{})
}

func (m *module) unload() (err error) {
	defer m.unpin()
	if m.executable != 0 {
		err = m.api.destroyModule.do(ffi.Int(m.executable))
	}
	if m.reader != 0 {
		err = errors.Join(err, m.api.destroyReader.do(ffi.Int(m.reader)))
	}
	return err
}

// find returns a symbol of the given kind, which what names.
func (m *module) find(name string, kind uint32, what string) (handle, error) {
	symbol, err := get[handle](m.api.findSymbol, ffi.Int(m.executable), ffi.String(name), ffi.Slice([]agent{m.agent}))
	var found uint32
	if err == nil {
		found, err = get[uint32](m.api.symbolInfo, ffi.Int(symbol), ffi.Int(symbolKind))
	}
	if statusInvalidSymbolName.is(err) || err == nil && found != kind || strings.Contains(name, "\x00") {
		return 0, fmt.Errorf("%w: the code object has no %s %q", hal.ErrNotFound, what, name)
	}
	return symbol, err
}

// Kernel implements [hsa.Module].
func (m *module) Kernel(name string) (uint64, error) {
	symbol, err := m.find(name, kindKernel, "kernel")
	if err != nil {
		return 0, err
	}
	return get[uint64](m.api.symbolInfo, ffi.Int(symbol), ffi.Int(symbolKernelObject))
}

// Variable implements [hsa.Module].
func (m *module) Variable(name string) (address uint64, size int64, err error) {
	symbol, err := m.find(name, kindVariable, "variable")
	if err != nil {
		return 0, 0, err
	}
	q := &query{api: m.api}
	address = ask[uint64](q, m.api.symbolInfo, ffi.Int(symbol), ffi.Int(symbolVariableAddress))
	size = int64(ask[uint32](q, m.api.symbolInfo, ffi.Int(symbol), ffi.Int(symbolVariableSize)))
	return address, size, q.err
}
