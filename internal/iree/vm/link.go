package vm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/bytecode"
)

const (
	initName   = "__init"
	deinitName = "__deinit"
)

// Link makes an instance of modules, and runs the __init of each in order. A module may import
// from the hosts and from the modules before it. Of two exports with one name, the later counts.
//
// A missing module or export is [hal.ErrNotFound], and a function or type that the hosts lack is
// [hal.ErrUnsupported]. Too old a module or another signature is [hal.ErrIncompatible].
// After an error, every ref has been released.
func Link(ctx context.Context, hosts []*HostModule, modules ...*bytecode.Module) (*Instance, error) {
	in := &Instance{heap: heap{limit: maxHeapSize}}
	l := newLinker(hosts)
	for _, code := range modules {
		if err := l.add(in, code); err != nil {
			return nil, fmt.Errorf("linking module %.200s: %w", code.Name, err)
		}
	}
	for i, m := range in.modules {
		if m.init == nil {
			continue
		}
		if err := execute(ctx, m.init, nil, nil); err != nil {
			releaseAll(m.globalRefs)
			in.modules = in.modules[:i]
			_ = in.Close(ctx) // the first error is the one that explains
			return nil, err
		}
	}
	return in, nil
}

// linker holds what the next module may depend on.
type linker struct {
	modules map[string]provider
	types   map[string]bool
}

// provider is a module that can be imported from.
type provider struct {
	version uint32
	isHost  bool
	exports map[string]symbol
}

// symbol is a function that can be imported.
type symbol struct {
	signature string
	host      func(*Call) error
	function  *function
}

func newLinker(hosts []*HostModule) *linker {
	l := &linker{
		modules: map[string]provider{},
		types:   map[string]bool{bytecode.ListType: true, bytecode.BufferType: true},
	}
	for _, h := range hosts {
		exports := l.provide(h.Name, h.Version, true)
		for _, name := range h.Types {
			l.types[name] = true
		}
		for _, f := range h.Functions {
			exports[f.Name] = symbol{signature: "0" + f.Signature, host: f.Call}
		}
	}
	return l
}

// provide registers a module, and returns the map for its exports. Modules of one name
// share it, since the compiler calls every module "module" unless it is told otherwise.
func (l *linker) provide(name string, version uint32, isHost bool) map[string]symbol {
	exports := l.modules[name].exports
	if exports == nil {
		exports = map[string]symbol{}
	}
	l.modules[name] = provider{version: version, isHost: isHost, exports: exports}
	return exports
}

// add links a module into the instance.
func (l *linker) add(in *Instance, code *bytecode.Module) error {
	if err := l.checkDependencies(code); err != nil {
		return err
	}
	m := &module{
		Module: code, heap: &in.heap, rodata: segmentBuffers(code.Rodata),
		functions: make([]function, len(code.Functions)), imports: make([]imported, len(code.Imports)),
		globalBytes: make([]byte, code.GlobalBytes), globalRefs: make([]Ref, code.GlobalRefs),
	}
	for i := range m.imports {
		m.imports[i].Import = &code.Imports[i]
		if err := l.resolve(&m.imports[i], code.Dependencies); err != nil {
			return err
		}
	}
	for _, t := range code.Types {
		if t.Ref != "" && !l.types[t.Ref] {
			return input.Unsupported("it needs the type %.200s, which no module provides", t.Ref)
		}
	}
	for i := range m.functions {
		m.functions[i] = function{Function: &code.Functions[i], module: m, index: i}
	}
	m.findEffects()
	in.modules = append(in.modules, m)
	return l.addExports(in, m)
}

func (l *linker) checkDependencies(code *bytecode.Module) error {
	for _, d := range code.Dependencies {
		switch p, found := l.modules[d.Name]; {
		case !found && !d.Optional:
			return fmt.Errorf("%w: it needs the module %.200s", hal.ErrNotFound, d.Name)
		case found && p.version < d.MinVersion:
			err := fmt.Errorf("%w: it needs version %d of the module %.200s, which has version %d",
				hal.ErrIncompatible, d.MinVersion, d.Name, p.version)
			return p.advise(err)
		}
	}
	return nil
}

// advise says what to do about a mismatch with a host module, which the user cannot change.
func (p provider) advise(err error) error {
	if p.isHost {
		return fmt.Errorf("%w; %s", err, bytecode.UseCompiler)
	}
	return err
}

func (l *linker) resolve(imp *imported, dependencies []bytecode.Dependency) error {
	moduleName, name, _ := strings.Cut(imp.Name, ".")
	p, hasModule := l.modules[moduleName]
	switch s, found := p.exports[name]; {
	case found && s.signature == imp.Signature.String():
		imp.host, imp.function = s.host, s.function
		return nil
	case found:
		err := fmt.Errorf("%w: it imports %.200s with the signature %.200v, but that has %.200s",
			hal.ErrIncompatible, imp.Name, imp.Signature, s.signature)
		// A new version of a module may change a signature, as that of hal did after IREE 3.11.
		older := func(d bytecode.Dependency) bool { return d.Name == moduleName && d.MinVersion < p.version }
		if i := slices.IndexFunc(dependencies, older); i >= 0 {
			err = fmt.Errorf("%w; it is for version %d of %s, which is at version %d", err, dependencies[i].MinVersion, moduleName, p.version)
		}
		return p.advise(err)
	case imp.Optional:
		return nil
	case !hasModule:
		return fmt.Errorf("%w: it needs the module %.200s, for %.200s", hal.ErrNotFound, moduleName, imp.Name)
	case p.isHost:
		return input.Unsupported("it imports %.200s", imp.Name)
	}
	return fmt.Errorf("%w: it imports %.200s, which that module does not export", hal.ErrNotFound, imp.Name)
}

func (l *linker) addExports(in *Instance, m *module) error {
	exports := l.provide(m.Name, m.Version, false)
	// Exports may share a function, and so its signature, which may be long.
	signatures := make([]string, len(m.functions))
	for _, export := range m.Exports {
		fn := &m.functions[export.Function]
		switch {
		case export.Name != initName && export.Name != deinitName:
			if signatures[fn.index] == "" {
				signatures[fn.index] = export.Signature.String()
			}
			exports[export.Name] = symbol{signature: signatures[fn.index], function: fn}
			in.functions = append(in.functions, &Function{
				Module: m.Module, Export: export, WritesGlobals: fn.effects.writesGlobals(), Loops: fn.effects&loops != 0, function: fn,
			})
		case export.Signature != bytecode.Signature{}:
			return input.Damaged("its %s has the signature %.200v", export.Name, export.Signature)
		case export.Name == initName:
			m.init = fn
		default:
			m.deinit = fn
		}
	}
	return nil
}
