package codeobject

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/gohal/gohal/internal/base/input"
)

// Function is a kernel, or a function that was not inlined.
type Function struct {
	Name string
	// Offset is the function's place in the loaded image.
	Offset uint64
	Code   []byte
	// Calls holds the indices of the functions whose addresses the code computes.
	Calls []int
	// Stored reports that a variable starts out with the function's address, as
	// in a table of virtual methods.
	Stored bool
}

// Functions returns the call graph, in the order of the code. A stripped code
// object shows only its exported functions.
func (o *Object) Functions() ([]Function, error) {
	f, info, err := openFile(input.Bytes(o.ELF))
	if err != nil {
		return nil, err
	}
	if err := f.readSegments(info); err != nil {
		return nil, err
	}
	table := elf.SHT_SYMTAB
	if o.Stripped {
		table = elf.SHT_DYNSYM
	}
	symbols, err := f.symbolTable(table)
	if err != nil {
		return nil, err
	}
	symbols = slices.DeleteFunc(symbols, func(s symbol) bool { return s.kind != elf.STT_FUNC || !s.defined() })
	slices.SortStableFunc(symbols, func(a, b symbol) int { return cmp.Compare(a.value, b.value) })
	find := func(address uint64) (int, bool) {
		return slices.BinarySearchFunc(symbols, address, func(s symbol, address uint64) int { return cmp.Compare(s.value, address) })
	}

	functions := make([]Function, len(symbols))
	for i, s := range symbols {
		fn := &functions[i]
		fn.Name, fn.Offset = s.name, s.value
		// No byte is read twice, however the symbols overlap: one that runs on calls the next.
		if next := i + 1; next < len(symbols) && symbols[next].value-s.value < s.size {
			s.size, fn.Calls = symbols[next].value-s.value, []int{next}
		}
		if at, ok := f.fileOffset(s.value, s.size); ok {
			fn.Code = o.ELF[at : at+s.size]
		}
		for _, address := range relativeAddresses(fn.Code, s.value) {
			if callee, ok := find(address); ok {
				fn.Calls = append(fn.Calls, callee)
			}
		}
	}
	for _, r := range o.relocations {
		if i, ok := find(r.value); ok {
			functions[i].Stored = true
		}
	}
	return functions, nil
}

// relativeAddresses returns the addresses that code at start computes as LLVM
// does for a symbol: s_getpc_b64, and soon an s_add_u32 of a literal to its result.
func relativeAddresses(code []byte, start uint64) (addresses []uint64) {
	const (
		word = 4
		// From gfx12 on, a sign extension and a wait may come between the two.
		mostBetween = 2

		registerShift, registerMask = 16, 0x7f
		getPC9, getPC10, getPC11    = 0xbe801c00, 0xbe801f00, 0xbe804700
		addLiteral                  = 0x8000ff00
	)
	for pc := word; pc <= len(code); pc += word {
		inst := binary.LittleEndian.Uint32(code[pc-word:])
		register := inst >> registerShift & registerMask
		if op := inst &^ (registerMask << registerShift); op != getPC9 && op != getPC10 && op != getPC11 {
			continue
		}
		for at := pc; at <= pc+mostBetween*word && at+2*word <= len(code); at += word {
			if binary.LittleEndian.Uint32(code[at:]) == addLiteral|register<<registerShift|register {
				distance := int32(binary.LittleEndian.Uint32(code[at+word:]))
				addresses = append(addresses, start+uint64(pc)+uint64(distance))
				break
			}
		}
	}
	return addresses
}
