package container

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/ireefb"
	"github.com/gohal/gohal/internal/iree/vmfb"
)

const maxExportArgs = 1<<16 - 1 // bindings, and constants

// rootTable and exportTable are what the accessors of the two formats have in common.
type (
	rootTable interface {
		ExportsLength() int
		ModulesLength() int
		Modules(module *ireefb.Module, i int) bool
	}
	exportTable interface {
		WorkgroupSize(size *ireefb.Size) *ireefb.Size
		ConstantCount() uint32
		BindingFlagsLength() int
		BindingFlags(i int) uint64
	}
)

// rawExport is an export of either format, still in its flatbuffer.
type rawExport struct {
	exportTable
	name               []byte
	module, dynamicLDS uint32
}

// readExecutable adds each module of the IREE executable in r as a group of its own.
func (f *File) readExecutable(r *io.SectionReader, format Format, name string) error {
	r, err := vmfb.SkipHeader(r)
	if err != nil {
		return err
	}
	if err := input.Limit("the size of the IREE executable", input.Size(r), codeobject.MaxSize); err != nil {
		return err
	}
	data, err := input.Read(r, 0, input.Size(r), "the IREE executable")
	if err != nil {
		return err
	}
	open := openHIP1
	if format == IREEAMD1 {
		open = openAMD1
	}
	root, exportAt, err := open(data)
	if err != nil {
		return err
	}
	exports, err := f.readExports(root, exportAt)
	if err != nil {
		return err
	}
	unclaimed := len(data)
	for i := range root.ModulesLength() {
		var module ireefb.Module
		root.Modules(&module, i)
		image := module.Image()
		if unclaimed -= len(image); unclaimed < 0 {
			return input.Damaged("module %d overlaps another", i)
		}
		// The image is a slice of data, so the difference of their capacities is its offset.
		stored := io.NewSectionReader(r, int64(cap(data)-cap(image)), int64(len(image)))
		entry := Entry{Format: format, Name: path.Join(name, fmt.Sprintf("module%d", i)), Exports: exports[i]}
		if err := f.readPart(entry.Name, func() error { return f.addModule(stored, entry) }); err != nil {
			return err
		}
	}
	return nil
}

// addModule adds a module of an IREE executable. IREE hands it to HIP, so it may
// be a bundle, and that is how IREE writes SPIR-V.
func (f *File) addModule(r *io.SectionReader, module Entry) error {
	head, err := input.Head(r, sniffSize)
	if err != nil {
		return err
	}
	if format := sniff(head); format != Bundle && format != CompressedBundle {
		module.Group = f.newGroup()
		return f.addCodeObject(r, module)
	}
	first := len(f.Entries)
	err = f.readBundles(r)
	for _, e := range f.Entries[first:] {
		e.Exports = module.Exports
		// Each entry is checked against all of them.
		err = cmp.Or(err, f.budget.addItems(len(e.Exports)))
	}
	return err
}

func openAMD1(data []byte) (rootTable, func(int) rawExport, error) {
	root, err := vmfb.VerifyAMD1(data)
	if err != nil {
		return nil, nil, err
	}
	if n := root.ModulesLength(); n != 1 {
		return nil, nil, input.Unsupported("the AMD1 executable has %d modules, and the format allows one", n)
	}
	return root, func(i int) rawExport {
		x := new(ireefb.AMDExport)
		root.Exports(x, i)
		return rawExport{exportTable: x, name: bytes.TrimSuffix(x.Symbol(), []byte(".kd"))}
	}, nil
}

func openHIP1(data []byte) (rootTable, func(int) rawExport, error) {
	root, err := vmfb.VerifyHIP1(data)
	if err != nil {
		return nil, nil, err
	}
	return root, func(i int) rawExport {
		x := new(ireefb.HIPExport)
		root.Exports(x, i)
		return rawExport{exportTable: x, name: x.Kernel(), module: x.ModuleIndex(), dynamicLDS: x.DynamicLds()}
	}, nil
}

// readExports returns the exports of each module.
func (f *File) readExports(root rootTable, exportAt func(int) rawExport) ([][]Export, error) {
	if err := f.budget.addItems(root.ModulesLength() + root.ExportsLength()); err != nil {
		return nil, err
	}
	exports := make([][]Export, root.ModulesLength())
	for i := range root.ExportsLength() {
		raw := exportAt(i)
		if uint64(raw.module) >= uint64(len(exports)) {
			return nil, input.Damaged("export %d is in module %d of %d", i, raw.module, len(exports))
		}
		export, err := f.copyExport(raw, i)
		if err != nil {
			return nil, fmt.Errorf("export %d: %w", i, err)
		}
		exports[raw.module] = append(exports[raw.module], export)
	}
	return exports, nil
}

func (f *File) copyExport(raw rawExport, ordinal int) (Export, error) {
	size, bindings := raw.WorkgroupSize(nil), uint64(raw.BindingFlagsLength())
	if len(raw.name) == 0 || size == nil {
		return Export{}, input.Damaged("it has no name or no workgroup size")
	}
	if err := cmp.Or(
		input.Limit("the number of bindings", bindings, maxExportArgs),
		input.Limit("the number of constants", uint64(raw.ConstantCount()), maxExportArgs),
		f.budget.addExport(uint64(len(raw.name))+flatbuffers.SizeUint64*bindings),
	); err != nil {
		return Export{}, err
	}
	export := Export{
		Name:          string(raw.name),
		Ordinal:       ordinal,
		WorkgroupSize: [3]uint32{size.X(), size.Y(), size.Z()},
		ConstantCount: raw.ConstantCount(),
		Bindings:      make([]BindingFlags, bindings),
		DynamicLDS:    raw.dynamicLDS,
	}
	for i := range export.Bindings {
		export.Bindings[i] = BindingFlags(raw.BindingFlags(i))
	}
	return export, nil
}
