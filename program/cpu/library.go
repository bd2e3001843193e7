//go:build linux && (amd64 || arm64)

package cpu

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/bytecode"
)

// sanitizers names them by their number in a [libraryHeader].
var sanitizers = map[uint32]string{1: "address", 2: "memory", 3: "thread", 4: "undefined"}

// export is one kernel of a library.
type export struct {
	exportAttributes
	name     string
	function ffi.Func
	code     *mapping
}

// readLibrary returns the exports of the library at address, which is the
// result of the query.
func readLibrary(m *mapping, address uint64) ([]*export, error) {
	if err := checkHeader(m, address); err != nil {
		return nil, err
	}
	tables, err := element[libraryTables](m, address, 0, "the library")
	switch {
	case err != nil:
		return nil, err
	case tables.ConstantCount != 0:
		return nil, input.Unsupported("the code takes %d executable constants", tables.ConstantCount)
	case tables.ImportCount != 0:
		name, err := readName(m, tables.ImportNames, 0)
		if err != nil {
			return nil, err
		}
		return nil, input.Unsupported("the code imports %q from a plugin of IREE's runtime", name)
	}
	var exports []*export
	for i := range tables.ExportCount {
		e, err := readExport(m, &tables, i)
		if err != nil {
			return nil, fmt.Errorf("export %d: %w", i, err)
		}
		exports = append(exports, e)
	}
	return exports, nil
}

func checkHeader(m *mapping, library uint64) error {
	// A library answers only to its own version.
	if library == 0 {
		return fmt.Errorf("%w: the code is not a library of version %d: %s", hal.ErrIncompatible, libraryVersion, bytecode.UseCompiler)
	}
	address, err := element[uint64](m, library, 0, "the library")
	if err != nil {
		return err
	}
	switch h, err := element[libraryHeader](m, address, 0, "the library's header"); {
	case err != nil:
		return err
	case h.Version != libraryVersion:
		return fmt.Errorf("%w: the code is a library of version %d, not %d: %s", hal.ErrIncompatible, h.Version, libraryVersion, bytecode.UseCompiler)
	case h.Sanitizer != 0:
		return input.Unsupported("the code was compiled with sanitizer %d (%s)", h.Sanitizer, sanitizers[h.Sanitizer])
	case h.Features != 0:
		return input.Unsupported("the code needs the runtime features %#x", h.Features)
	}
	return nil
}

func readExport(m *mapping, tables *libraryTables, i uint32) (e *export, err error) {
	e = &export{code: m}
	if e.name, err = readName(m, tables.Names, i); err != nil {
		return nil, err
	}
	if e.exportAttributes, err = element[exportAttributes](m, tables.Attributes, i, "the table of attributes"); err != nil {
		return nil, err
	}
	if e.BindingCount > maxBindings || e.ConstantCount > maxConstants {
		return nil, input.Damaged("%q takes %d bindings and %d constants, and the limits are %d and %d",
			e.name, e.BindingCount, e.ConstantCount, maxBindings, maxConstants)
	}
	address, err := element[uint64](m, tables.Functions, i, "the table of functions")
	if err != nil {
		return nil, err
	}
	e.function, err = m.function(address, "its function")
	return e, err
}

func readName(m *mapping, names uint64, i uint32) (string, error) {
	address, err := element[uint64](m, names, i, "a table of names")
	if err != nil {
		return "", err
	}
	return m.text(address, "a name")
}
