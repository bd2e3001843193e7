// Package bytecode loads the program of a .vmfb. It verifies all the code and decodes it
// once, so that an interpreter has only values left to check.
package bytecode

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/ireefb"
	"github.com/gohal/gohal/internal/iree/vmfb"
)

const (
	majorVersion, minorVersion = 17, 0
	// UseCompiler tells the user how to get files that this package loads.
	UseCompiler = "compile it with IREE 3.12 to 3.14 (pip install iree-base-compiler==3.14.0)"

	// knownFeatures are the f32 and f64 extensions, and the marks of code that yields or fails.
	knownFeatures = 0b1111

	maxCodeSize    = 64 << 20
	maxTextSize    = 16 << 20 // of all names, signatures and attributes, which may share their bytes
	maxTypes       = 1 << 16
	maxGlobalBytes = 16 << 20
	maxGlobalRefs  = 1 << 20
)

// Module is a verified module. It never changes, so any number of instances may share it.
type Module struct {
	Name         string
	Version      uint32
	Dependencies []Dependency
	Imports      []Import
	Exports      []Export
	Types        []Type
	Functions    []Function
	// Rodata holds the read-only segments. Those that are not embedded have not been read.
	Rodata []vmfb.Member
	// GlobalBytes is the size of the memory for global numbers. GlobalRefs counts the other globals.
	GlobalBytes, GlobalRefs int

	debug *ireefb.DebugDatabase // nil if the file has none
}

// Dependency is another module that a module needs.
type Dependency struct {
	Name       string
	MinVersion uint32
	Optional   bool
}

// Import is a function of another module.
type Import struct {
	// Name starts with that module's, as in "hal.fence.create".
	Name      string
	Signature Signature
	Optional  bool
}

// Export is a function that can be called from outside its module.
type Export struct {
	Name      string
	Signature Signature
	// Attributes are for reflection, such as "iree.abi.declaration".
	Attributes map[string]string
	// Function is an index in [Module.Functions].
	Function int
}

// Load reads the module in the .vmfb that r holds. It keeps r for the external segments.
// A file of another bytecode version is [hal.ErrIncompatible].
func Load(r *io.SectionReader) (*Module, error) {
	program, err := vmfb.ReadProgram(r)
	if err != nil {
		return nil, err
	}
	if err := checkVersion(program.Program); err != nil {
		return nil, err
	}
	l := loader{program: program.Program}
	l.module = &Module{
		Name: l.text(program.Name()), Version: program.Version(), Rodata: program.Rodata, debug: program.Debug(nil),
	}
	for _, step := range []func() error{l.globals, l.types, l.dependencies, l.imports, l.signatures, l.exports, l.code} {
		err := step()
		// Texts past the limit are empty, which explains any other error.
		if err := cmp.Or(input.Limit("the total length of a module's names", l.textSize, maxTextSize), err); err != nil {
			return nil, err
		}
	}
	return l.module, nil
}

func checkVersion(p *ireefb.Program) error {
	major, minor := p.BytecodeVersion()>>16, p.BytecodeVersion()&0xffff
	if major != majorVersion || minor > minorVersion {
		return fmt.Errorf("%w: the file has bytecode version %d.%d, and only %d.%d runs here; %s",
			hal.ErrIncompatible, major, minor, majorVersion, minorVersion, UseCompiler)
	}
	if unknown := p.Features() &^ knownFeatures; unknown != 0 {
		return input.Unsupported("the file needs the VM's features %#x; %s", unknown, UseCompiler)
	}
	return nil
}

// FailureMessages returns the texts of the module's vm.fail instructions, in order.
func (m *Module) FailureMessages() []string {
	var messages []string
	for _, f := range m.Functions {
		for _, in := range f.Code {
			if in.Op == Fail {
				messages = append(messages, in.Message)
			}
		}
	}
	return messages
}

// loader fills a module from its flatbuffer.
type loader struct {
	program  *ireefb.Program
	module   *Module
	textSize uint64
}

// text copies a string of the flatbuffer, until maxTextSize is spent.
func (l *loader) text(b []byte) string {
	if l.textSize += uint64(len(b)); l.textSize > maxTextSize {
		return ""
	}
	return string(b)
}

func (l *loader) globals() error {
	globals := l.program.Globals(nil)
	if globals == nil {
		return nil
	}
	l.module.GlobalBytes, l.module.GlobalRefs = int(globals.Bytes()), int(globals.Refs())
	return cmp.Or(
		input.Limit("the size of a module's globals", uint64(globals.Bytes()), maxGlobalBytes),
		input.Limit("the number of a module's global refs", uint64(globals.Refs()), maxGlobalRefs))
}

var scalarsByName = map[string]Scalar{"i8": I8, "i16": I16, "i32": I32, "i64": I64, "f32": F32, "f64": F64}

func (l *loader) types() error {
	if err := input.Limit("the number of a module's types", uint64(l.program.TypesLength()), maxTypes); err != nil {
		return err
	}
	l.module.Types = make([]Type, l.program.TypesLength())
	for i := range l.module.Types {
		var def ireefb.Type
		l.program.Types(&def, i)
		t := &l.module.Types[i]
		name, isRef := strings.CutPrefix(l.text(def.Name()), "!")
		switch {
		case !isRef && scalarsByName[name] != 0:
			t.Scalar = scalarsByName[name]
		case !isRef || name == "":
			return input.Unsupported("the VM has no type %.200q", name)
		case strings.HasPrefix(name, ListType+"<"):
			t.Ref = ListType
		case name != "vm.opaque":
			t.Ref = name
		}
	}
	return nil
}

func (l *loader) dependencies() error {
	for i := range l.program.DependenciesLength() {
		var def ireefb.Dependency
		l.program.Dependencies(&def, i)
		l.module.Dependencies = append(l.module.Dependencies, Dependency{
			Name: l.text(def.Name()), MinVersion: def.MinVersion(), Optional: def.Need()&ireefb.NeedOptional != 0,
		})
	}
	return nil
}

func (l *loader) imports() error {
	for i := range l.program.ImportsLength() {
		var def ireefb.Import
		l.program.Imports(&def, i)
		imp := Import{Name: l.text(def.Name()), Optional: def.Need()&ireefb.NeedOptional != 0}
		if signature := def.Signature(nil); signature != nil {
			var err error
			if imp.Signature, err = parseSignature(l.text(signature.Convention())); err != nil {
				return fmt.Errorf("import %.200q: %w", imp.Name, err)
			}
		}
		l.module.Imports = append(l.module.Imports, imp)
	}
	return nil
}

func (l *loader) signatures() error {
	if n, signatures := l.program.FunctionsLength(), l.program.SignaturesLength(); n != signatures {
		return input.Damaged("the module has %d functions and %d signatures", n, signatures)
	}
	l.module.Functions = make([]Function, l.program.FunctionsLength())
	for i := range l.module.Functions {
		var def ireefb.Signature
		l.program.Signatures(&def, i)
		signature, err := parseSignature(l.text(def.Convention()))
		if err != nil {
			return fmt.Errorf("function %d: %w", i, err)
		}
		if signature.IsVariadic() {
			return input.Damaged("function %d is variadic, which only an import can be", i)
		}
		l.module.Functions[i].Signature = signature
	}
	return nil
}

func (l *loader) exports() error {
	attributes := make([]map[string]string, len(l.module.Functions)) // shared by a function's exports
	for i := range l.program.ExportsLength() {
		var def ireefb.Export
		l.program.Exports(&def, i)
		name, function := l.text(def.Name()), def.Function()
		if uint64(function) >= uint64(len(l.module.Functions)) {
			return input.Damaged("export %.200q is function %d of %d", name, function, len(l.module.Functions))
		}
		if attributes[function] == nil {
			attributes[function] = l.attributes(int(function))
		}
		l.module.Exports = append(l.module.Exports, Export{
			Name: name, Signature: l.module.Functions[function].Signature, Attributes: attributes[function], Function: int(function),
		})
	}
	return nil
}

func (l *loader) attributes(function int) map[string]string {
	var signature ireefb.Signature
	l.program.Signatures(&signature, function)
	attributes := map[string]string{}
	for i := range signature.AttributesLength() {
		var def ireefb.Attribute
		signature.Attributes(&def, i)
		attributes[l.text(def.Key())] = l.text(def.Value())
	}
	return attributes
}

func (l *loader) code() error {
	code := l.program.CodeBytes()
	if err := input.Limit("the size of a module's code", uint64(len(code)), maxCodeSize); err != nil {
		return err
	}
	unclaimed := len(code)
	for i := range l.module.Functions {
		var def ireefb.Function
		l.program.Functions(&def, i)
		if !input.Within(uint64(def.Offset()), uint64(def.Size()), uint64(len(code))) {
			return input.Damaged("%s ends beyond the module's %d bytes of code", l.module.FunctionName(i), len(code))
		}
		if unclaimed -= int(def.Size()); unclaimed < 0 {
			return input.Damaged("the code of %s overlaps that of another function", l.module.FunctionName(i))
		}
		if err := decode(l.module, &l.module.Functions[i], code[def.Offset():][:def.Size()], def.Words(), def.Refs()); err != nil {
			return fmt.Errorf("%s: %w", l.module.FunctionName(i), err)
		}
	}
	return nil
}
