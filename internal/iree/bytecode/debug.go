package bytecode

import (
	"fmt"

	"github.com/gohal/gohal/internal/iree/ireefb"
)

// maxLocationSteps bounds the search for one location, since a damaged database may have cycles.
const maxLocationSteps = 256

// FunctionName returns "module.name" for an index in Functions, or "module@index" if the file has no name for it.
func (m *Module) FunctionName(function int) string {
	for _, export := range m.Exports {
		if export.Function == function {
			return fmt.Sprintf("%.200s.%.200s", m.Name, export.Name)
		}
	}
	if source := m.sourceMap(function); source != nil && len(source.Name()) != 0 {
		return fmt.Sprintf("%.200s.%.200s", m.Name, source.Name())
	}
	return fmt.Sprintf("%.200s@%d", m.Name, function)
}

// Location returns "file:line:column" for the instruction at an offset of a function,
// or "" if the file does not say.
func (m *Module) Location(function int, offset uint32) string {
	source := m.sourceMap(function)
	if source == nil {
		return ""
	}
	for i := range source.MarksLength() {
		var mark ireefb.SourceMark
		if source.Marks(&mark, i); mark.Offset() == offset {
			search := locationSearch{debug: m.debug}
			return search.find(mark.Location())
		}
	}
	return ""
}

// sourceMap returns nil for a function that has none. The schema asks for one for each
// function. But the compiler writes each over the one before, and so keeps only the last.
func (m *Module) sourceMap(function int) *ireefb.SourceMap {
	if m.debug == nil {
		return nil
	}
	i := function - (len(m.Functions) - m.debug.SourceMapsLength())
	if i < 0 {
		return nil
	}
	var source ireefb.SourceMap
	m.debug.SourceMaps(&source, i)
	return &source
}

type locationSearch struct {
	debug *ireefb.DebugDatabase
	steps int
}

// find returns the first place in a file under the given location: for a call, the callee's.
func (s *locationSearch) find(index uint32) string {
	if s.steps++; s.steps > maxLocationSteps || uint64(index) >= uint64(s.debug.LocationsLength()) {
		return ""
	}
	var location ireefb.Location
	s.debug.Locations(&location, int(index))
	table := location.Table()
	switch s.debug.LocationKinds(int(index)) {
	case ireefb.LocationKindFile:
		var file ireefb.FileLocation
		file.Init(table.Bytes, table.Pos)
		return fmt.Sprintf("%.4096s:%d:%d", file.File(), file.Line(), file.Column())
	case ireefb.LocationKindCall:
		var call ireefb.CallLocation
		call.Init(table.Bytes, table.Pos)
		return s.find(call.Callee())
	case ireefb.LocationKindNamed:
		var named ireefb.NamedLocation
		named.Init(table.Bytes, table.Pos)
		if child := named.Child(); child != nil {
			return s.find(*child)
		}
	case ireefb.LocationKindFused:
		var fused ireefb.FusedLocation
		fused.Init(table.Bytes, table.Pos)
		for i := range min(fused.PartsLength(), maxLocationSteps) {
			if text := s.find(fused.Parts(i)); text != "" {
				return text
			}
		}
	}
	return ""
}
