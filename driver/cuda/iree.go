package cuda

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/ireefb"
	"github.com/gohal/gohal/internal/iree/vmfb"
)

// ireeModule is one PTX module of an executable of IREE's cuda target.
type ireeModule struct {
	image   image
	exports []ireeExport
}

// ireeExport is what IREE knows of a kernel, and its PTX does not say.
type ireeExport struct {
	// name may have characters that kernel, its name in the PTX, may not.
	name, kernel string
	groupSize    [3]uint32
	sharedBytes  uint32
}

func readIREE(data []byte) ([]ireeModule, error) {
	r, err := vmfb.SkipHeader(input.Bytes(data))
	if err != nil {
		return nil, err
	}
	flatbuffer, err := hostmem.ReadAll(r)
	if err != nil {
		return nil, err
	}
	root, err := vmfb.VerifyCDA1(flatbuffer)
	if err != nil {
		return nil, err
	}
	// Many offsets may point to one string, so a small file could otherwise take any amount of memory.
	unclaimed, overlap := len(flatbuffer), fmt.Errorf("%w: the parts of the CDA1 executable overlap", hal.ErrMalformed)
	modules := make([]ireeModule, root.ModulesLength())
	for i := range modules {
		var module ireefb.Module
		root.Modules(&module, i)
		text := module.Image()
		if unclaimed -= len(text); unclaimed < 0 {
			return nil, overlap
		}
		modules[i].image.code = append(bytes.Clone(text), 0)
		if modules[i].image.ptx, err = parsePTX(text); err != nil {
			return nil, fmt.Errorf("module %d: %w", i, err)
		}
	}
	for i := range root.ExportsLength() {
		var export ireefb.CUDAExport
		root.Exports(&export, i)
		size, index := export.WorkgroupSize(nil), export.ModuleIndex()
		if size == nil || uint64(index) >= uint64(len(modules)) {
			return nil, fmt.Errorf("%w: export %d has no workgroup size, or none of the %d modules", hal.ErrMalformed, i, len(modules))
		}
		if unclaimed -= max(len(export.Kernel()), len(export.Name())); unclaimed < 0 {
			return nil, overlap
		}
		modules[index].exports = append(modules[index].exports, ireeExport{
			name: cmp.Or(string(export.Name()), string(export.Kernel())), kernel: string(export.Kernel()),
			groupSize: [3]uint32{size.X(), size.Y(), size.Z()}, sharedBytes: export.DynamicShared(),
		})
	}
	return modules, nil
}

// ireeExecutable offers the exports of an executable of IREE's.
type ireeExecutable struct {
	modules []*executable
	names   []string
	exports map[string]loadedExport
}

type loadedExport struct {
	ireeExport
	module *executable
}

func (p *primary) loadIREE(modules []ireeModule) (hal.Executable, error) {
	e := &ireeExecutable{exports: make(map[string]loadedExport)}
	for _, module := range modules {
		loaded, err := p.load(module.image)
		if err != nil {
			return nil, errors.Join(err, e.Close())
		}
		e.modules = append(e.modules, loaded)
		for _, export := range module.exports {
			e.names, e.exports[export.name] = append(e.names, export.name), loadedExport{export, loaded}
		}
	}
	return e, nil
}

// Names implements [hal.Executable].
func (e *ireeExecutable) Names() ([]string, error) { return slices.Clone(e.names), nil }

// Function implements [hal.Executable].
func (e *ireeExecutable) Function(name string) (hal.Function, error) {
	export, found := e.exports[name]
	if !found {
		return nil, fmt.Errorf("kernel %q: %w", name, hal.ErrNotFound)
	}
	f, err := export.module.function(export.kernel)
	if err != nil {
		return nil, err
	}
	f.info.Name, f.info.GroupSize, f.ownDynamicShared = name, export.groupSize, export.sharedBytes
	f.info.SharedBytes = uint32(min(uint64(f.info.SharedBytes)+uint64(export.sharedBytes), math.MaxUint32))
	return f, nil
}

// Global implements [hal.Executable]. IREE exports no variables.
func (*ireeExecutable) Global(name string, _ int) (hal.Buffer, error) {
	return nil, fmt.Errorf("variable %q: %w", name, hal.ErrNotFound)
}

// Close implements [hal.Executable].
func (e *ireeExecutable) Close() (err error) {
	for _, module := range e.modules {
		err = errors.Join(err, module.Close())
	}
	return err
}
