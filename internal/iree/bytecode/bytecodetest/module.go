// Package bytecodetest writes .vmfb files for tests, sound or not, without IREE's tools.
package bytecodetest

import (
	"cmp"
	"slices"
	"testing"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/bytecode"
	"github.com/gohal/gohal/internal/iree/ireefb"
)

// Module describes a file.
type Module struct {
	// Name is "m" if it is empty.
	Name    string
	Version uint32
	// BytecodeVersion is 17.0 if it is zero.
	BytecodeVersion uint32
	// Features are needed beside the f32 and f64 extensions.
	Features     uint32
	Types        []string
	Dependencies []bytecode.Dependency
	Imports      []Import
	Functions    []Function
	// Rodata is embedded.
	Rodata                  []string
	GlobalBytes, GlobalRefs uint32
	// Locations and SourceMaps make up the debug database, if there are any.
	Locations  []Location
	SourceMaps []SourceMap
}

// Import describes an import. Its signature lacks the leading 0.
type Import struct {
	Name, Signature string
	Optional        bool
}

// Function describes a function. Its signature lacks the leading 0.
type Function struct {
	// Name exports the function, unless it is empty.
	Name, Signature string
	// Source is for [Assemble]. Code takes its place if it is not nil.
	Source string
	Code   []byte
	// Words and Refs are the declared numbers of registers, or else 16.
	Words, Refs uint16
}

// Location describes an entry of the debug database.
type Location struct {
	Kind         ireefb.LocationKind
	File         string
	Line, Column int32
	// Children are a call's callee, a name's child, or the parts of a fusion.
	Children []uint32
}

// SourceMap describes a function's source.
type SourceMap struct {
	Name string
	// Marks are pairs of an offset and an index in Locations.
	Marks [][2]uint32
}

// Load loads the module, which must be sound.
func (m Module) Load(tb testing.TB) *bytecode.Module {
	tb.Helper()
	module, err := bytecode.Load(input.Bytes(m.Bytes(tb)))
	require.NoError(tb, err)
	return module
}

// Bytes returns the file, with no ZIP archive around it.
func (m Module) Bytes(tb testing.TB) []byte {
	tb.Helper()
	const floatFeatures = 0b11
	b := builder{flatbuffers.NewBuilder(0)}
	name := b.CreateString(cmp.Or(m.Name, "m"))
	types := tables(b, m.Types, b.typeName)
	dependencies := tables(b, m.Dependencies, b.dependency)
	imports := tables(b, m.Imports, b.imported)
	signatures := tables(b, m.Functions, func(f Function) offset { return b.signature(f.Signature) })
	segments := tables(b, m.Rodata, b.segment)
	exports, debug := b.exports(m.Functions), b.debug(m)

	var code []byte
	type place struct{ start, size, blocks int }
	places := make([]place, len(m.Functions))
	for i, f := range m.Functions {
		a := assemble(tb, f.Source)
		if f.Code == nil {
			f.Code = a.code
		}
		places[i] = place{start: len(code), size: len(f.Code), blocks: 1 + len(a.labels)}
		code = slices.Concat(code, f.Code, make([]byte, -len(f.Code)&7))
	}
	codeVector := b.CreateByteVector(code)
	ireefb.ProgramStartFunctionsVector(b.Builder, len(m.Functions))
	for i, f := range slices.Backward(m.Functions) {
		p := places[i]
		ireefb.CreateFunction(b.Builder, uint32(p.start), uint32(p.size), floatFeatures, 0, uint16(p.blocks), cmp.Or(f.Words, 16), cmp.Or(f.Refs, 16))
	}
	functions := b.EndVector(len(m.Functions))

	ireefb.GlobalsStart(b.Builder)
	ireefb.GlobalsAddBytes(b.Builder, m.GlobalBytes)
	ireefb.GlobalsAddRefs(b.Builder, m.GlobalRefs)
	globals := ireefb.GlobalsEnd(b.Builder)

	ireefb.ProgramStart(b.Builder)
	ireefb.ProgramAddName(b.Builder, name)
	ireefb.ProgramAddVersion(b.Builder, m.Version)
	ireefb.ProgramAddFeatures(b.Builder, floatFeatures|m.Features)
	ireefb.ProgramAddTypes(b.Builder, types)
	ireefb.ProgramAddDependencies(b.Builder, dependencies)
	ireefb.ProgramAddImports(b.Builder, imports)
	ireefb.ProgramAddExports(b.Builder, exports)
	ireefb.ProgramAddSignatures(b.Builder, signatures)
	ireefb.ProgramAddSegments(b.Builder, segments)
	ireefb.ProgramAddGlobals(b.Builder, globals)
	ireefb.ProgramAddFunctions(b.Builder, functions)
	ireefb.ProgramAddBytecodeVersion(b.Builder, cmp.Or(m.BytecodeVersion, 17<<16))
	ireefb.ProgramAddCode(b.Builder, codeVector)
	ireefb.ProgramAddDebug(b.Builder, debug)
	b.FinishSizePrefixedWithFileIdentifier(ireefb.ProgramEnd(b.Builder), []byte("IREE"))
	return b.FinishedBytes()
}

type offset = flatbuffers.UOffsetT

type builder struct{ *flatbuffers.Builder }

func tables[T any](b builder, items []T, table func(T) offset) offset {
	offsets := make([]offset, len(items))
	for i, item := range items {
		offsets[i] = table(item)
	}
	return b.CreateVectorOfTables(offsets)
}

func need(optional bool) ireefb.Need {
	if optional {
		return ireefb.NeedOptional
	}
	return ireefb.NeedRequired
}

func (b builder) typeName(text string) offset {
	name := b.CreateSharedString(text)
	ireefb.TypeStart(b.Builder)
	ireefb.TypeAddName(b.Builder, name)
	return ireefb.TypeEnd(b.Builder)
}

func (b builder) dependency(d bytecode.Dependency) offset {
	name := b.CreateString(d.Name)
	ireefb.DependencyStart(b.Builder)
	ireefb.DependencyAddName(b.Builder, name)
	ireefb.DependencyAddMinVersion(b.Builder, d.MinVersion)
	ireefb.DependencyAddNeed(b.Builder, need(d.Optional))
	return ireefb.DependencyEnd(b.Builder)
}

func (b builder) signature(text string) offset {
	convention := b.CreateString("0" + cmp.Or(text, "v_v"))
	ireefb.SignatureStart(b.Builder)
	ireefb.SignatureAddConvention(b.Builder, convention)
	return ireefb.SignatureEnd(b.Builder)
}

func (b builder) imported(i Import) offset {
	name, signature := b.CreateString(i.Name), b.signature(i.Signature)
	ireefb.ImportStart(b.Builder)
	ireefb.ImportAddName(b.Builder, name)
	ireefb.ImportAddSignature(b.Builder, signature)
	ireefb.ImportAddNeed(b.Builder, need(i.Optional))
	return ireefb.ImportEnd(b.Builder)
}

func (b builder) exports(functions []Function) offset {
	var exports []offset
	for i, f := range functions {
		if f.Name != "" {
			name := b.CreateString(f.Name)
			ireefb.ExportStart(b.Builder)
			ireefb.ExportAddName(b.Builder, name)
			ireefb.ExportAddFunction(b.Builder, uint32(i))
			exports = append(exports, ireefb.ExportEnd(b.Builder))
		}
	}
	return b.CreateVectorOfTables(exports)
}

func (b builder) segment(content string) offset {
	data := b.CreateByteVector([]byte(content))
	ireefb.SegmentStart(b.Builder)
	ireefb.SegmentAddEmbedded(b.Builder, data)
	return ireefb.SegmentEnd(b.Builder)
}

func (b builder) debug(m Module) offset {
	if m.SourceMaps == nil {
		return 0
	}
	var kinds []byte
	for _, l := range m.Locations {
		kinds = append(kinds, byte(l.Kind))
	}
	kindsVector, locations, maps := b.CreateByteVector(kinds), tables(b, m.Locations, b.location), tables(b, m.SourceMaps, b.sourceMap)
	ireefb.DebugDatabaseStart(b.Builder)
	ireefb.DebugDatabaseAddLocationKinds(b.Builder, kindsVector)
	ireefb.DebugDatabaseAddLocations(b.Builder, locations)
	ireefb.DebugDatabaseAddSourceMaps(b.Builder, maps)
	return ireefb.DebugDatabaseEnd(b.Builder)
}

func (b builder) location(l Location) offset {
	switch l.Kind {
	case ireefb.LocationKindFile:
		file := b.CreateString(l.File)
		ireefb.FileLocationStart(b.Builder)
		ireefb.FileLocationAddFile(b.Builder, file)
		ireefb.FileLocationAddLine(b.Builder, l.Line)
		ireefb.FileLocationAddColumn(b.Builder, l.Column)
	case ireefb.LocationKindCall:
		ireefb.CallLocationStart(b.Builder)
		ireefb.CallLocationAddCallee(b.Builder, l.Children[0])
	case ireefb.LocationKindFused:
		ireefb.FusedLocationStartPartsVector(b.Builder, len(l.Children))
		for _, child := range slices.Backward(l.Children) {
			b.PrependUint32(child)
		}
		parts := b.EndVector(len(l.Children))
		ireefb.FusedLocationStart(b.Builder)
		ireefb.FusedLocationAddParts(b.Builder, parts)
	default:
		ireefb.NamedLocationStart(b.Builder)
		if l.Children != nil {
			ireefb.NamedLocationAddChild(b.Builder, l.Children[0])
		}
	}
	return b.EndObject()
}

func (b builder) sourceMap(s SourceMap) offset {
	name := b.CreateString(s.Name)
	ireefb.SourceMapStartMarksVector(b.Builder, len(s.Marks))
	for _, mark := range slices.Backward(s.Marks) {
		ireefb.CreateSourceMark(b.Builder, mark[0], mark[1])
	}
	marks := b.EndVector(len(s.Marks))
	ireefb.SourceMapStart(b.Builder)
	ireefb.SourceMapAddName(b.Builder, name)
	ireefb.SourceMapAddMarks(b.Builder, marks)
	return ireefb.SourceMapEnd(b.Builder)
}
