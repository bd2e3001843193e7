package debuginfo

import (
	"debug/dwarf"
	"strings"
)

// Class says how a kernel reads the bits of a parameter.
type Class uint8

// The classes. Other is for pointers, vectors and structs, and for what is not known.
const (
	Other Class = iota
	Integer
	Float
)

// Param is a parameter as the source declares it. What the file does not say is left zero.
type Param struct {
	Name, Type string
	Class      Class
}

// Params returns the parameters of the function at an offset in the loaded image, or nil if DWARF lacks them.
func (f *File) Params(offset uint64) []Param {
	defer survive()
	if f.subprograms == nil {
		f.indexSubprograms()
	}
	function, ok := f.subprograms[offset]
	if !ok {
		return nil
	}
	var params []Param
	packDepth := 1 // of the template's pack of parameters that is being read, if one is
	for depth, e := range f.tree(function) {
		const tagParameterPack = 0x4108 // GNU's
		switch {
		case depth == 1 && e.Tag == tagParameterPack:
			packDepth = 2
		case depth <= packDepth && e.Tag == dwarf.TagFormalParameter:
			params = append(params, f.param(e))
		case depth == 1:
			packDepth = 1
		}
	}
	return params
}

func (f *File) indexSubprograms() {
	f.subprograms = make(map[uint64]dwarf.Offset)
	for unit := range f.units {
		for _, e := range f.tree(unit.Offset) {
			if address, ok := e.Val(dwarf.AttrLowpc).(uint64); ok && e.Tag == dwarf.TagSubprogram {
				f.subprograms[address] = e.Offset
			}
		}
	}
}

func (f *File) param(e *dwarf.Entry) (p Param) {
	if named := f.holder(e, dwarf.AttrName); named != nil {
		p.Name, _ = named.Val(dwarf.AttrName).(string)
	}
	e = f.holder(e, dwarf.AttrType)
	for i := 0; e != nil && i < maxReferences; i++ {
		switch e = f.follow(e, dwarf.AttrType); {
		case e == nil:
		case e.Tag == dwarf.TagBaseType:
			p.Type, _ = e.Val(dwarf.AttrName).(string)
			p.Class = encodings[number(e, dwarf.AttrEncoding)]
			return p
		case e.Tag != dwarf.TagTypedef && e.Tag != dwarf.TagConstType && e.Tag != dwarf.TagVolatileType && e.Tag != dwarf.TagEnumerationType:
			return p
		}
	}
	return p
}

// encodings holds the classes of DW_ATE_float, DW_ATE_signed and DW_ATE_unsigned.
var encodings = map[int]Class{0x04: Float, 0x05: Integer, 0x07: Integer}

// ClassOf returns the class of a scalar type of OpenCL C, by its name in a kernel's metadata.
func ClassOf(typeName string) Class {
	switch strings.TrimPrefix(typeName, "u") {
	case "short", "int", "long":
		return Integer
	case "half", "float", "double":
		return Float
	}
	return Other
}
