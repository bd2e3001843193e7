package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"path"
	"slices"

	"github.com/gohal/gohal/hal"
)

// Frames returns the source of the instruction at an offset in the loaded image: the innermost
// function first, and then each that it was inlined into. Without DWARF there is one frame at most,
// which has only the name of the function.
func (f *File) Frames(offset uint64) (frames []hal.SourceFrame) {
	var symbol string
	for _, s := range f.functions {
		if offset-s.Value < s.Size {
			symbol = plainName(s.Name)
			frames = []hal.SourceFrame{{Function: symbol}}
			break
		}
	}
	defer survive()
	for unit := range f.units {
		if !f.covers(unit, offset) {
			continue
		}
		if found := f.framesIn(unit, offset); found != nil {
			// With line tables only, a function has an entry only if another was inlined into it.
			outermost := &found[len(found)-1]
			outermost.Function = cmp.Or(outermost.Function, symbol)
			return found
		}
	}
	return frames
}

// framesIn returns nil if the unit has no line for the offset.
func (f *File) framesIn(unit *dwarf.Entry, offset uint64) []hal.SourceFrame {
	row, files, found := f.row(unit, offset)
	if !found {
		return nil
	}
	frames := []hal.SourceFrame{{File: fileName(unit, row.File), Line: row.Line, Column: row.Column}}
	for _, e := range slices.Backward(f.functionsAt(unit, offset)) {
		if named := f.holder(e, dwarf.AttrName); named != nil {
			frames[len(frames)-1].Function, _ = named.Val(dwarf.AttrName).(string)
		}
		if e.Tag != dwarf.TagInlinedSubroutine {
			break
		}
		caller := hal.SourceFrame{Line: number(e, dwarf.AttrCallLine), Column: number(e, dwarf.AttrCallColumn)}
		if i := number(e, dwarf.AttrCallFile); i >= 0 && i < len(files) {
			caller.File = fileName(unit, files[i])
		}
		frames = append(frames, caller)
	}
	return frames
}

// functionsAt returns the function whose code has the offset, and then the calls that were inlined there.
func (f *File) functionsAt(unit *dwarf.Entry, offset uint64) (nested []*dwarf.Entry) {
	innermost := -1
	for depth, e := range f.tree(unit.Offset) {
		if depth <= innermost {
			break
		}
		if (e.Tag == dwarf.TagSubprogram || e.Tag == dwarf.TagInlinedSubroutine) && f.covers(e, offset) {
			nested, innermost = append(nested, e), depth
		}
	}
	return nested
}

// discarded is the address that a linker gives to the functions that it drops. An image has its headers there.
const discarded = 0

func (f *File) covers(e *dwarf.Entry, offset uint64) bool {
	ranges, _ := f.dwarf.Ranges(e)
	return slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] != discarded && r[0] <= offset && offset < r[1] })
}

// row returns the line table's row for an offset, and the table's files.
// [dwarf.LineReader.SeekPC] would not do: it takes the functions to be in order.
func (f *File) row(unit *dwarf.Entry, offset uint64) (row dwarf.LineEntry, files []*dwarf.LineFile, found bool) {
	if at := number(unit, dwarf.AttrStmtList); at < 0 || at > len(f.lineTable) || !countsFit(f.lineTable[at:]) {
		return row, nil, false
	}
	table, err := f.dwarf.LineReader(unit)
	if err != nil || table == nil {
		return row, nil, false
	}
	var next dwarf.LineEntry
	var start uint64 // of the sequence
	for row.EndSequence = true; table.Next(&next) == nil; row = next {
		if row.EndSequence {
			start = next.Address
		} else if start != discarded && row.Address <= offset && offset < next.Address {
			return row, table.Files(), true
		}
	}
	return row, nil, false
}

func number(e *dwarf.Entry, attribute dwarf.Attr) int {
	n, _ := e.Val(attribute).(int64)
	return int(n)
}

// fileName adds the folder in which the compiler ran, which debug/dwarf does only up to DWARF 4.
func fileName(unit *dwarf.Entry, file *dwarf.LineFile) string {
	if file == nil {
		return ""
	}
	if folder, _ := unit.Val(dwarf.AttrCompDir).(string); path.IsAbs(folder) && !path.IsAbs(file.Name) {
		return path.Join(folder, file.Name)
	}
	return file.Name
}
