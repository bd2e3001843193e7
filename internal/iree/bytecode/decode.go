package bytecode

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"

	"github.com/gohal/gohal/internal/base/input"
)

// importBit marks the ordinal of an import, where that of a function may also stand.
const importBit = 1 << 31

// decoder verifies and decodes one function. After the first error, which it keeps, every read gives zero.
type decoder struct {
	module   *Module
	function *Function
	code     []byte
	offset   int
	err      error
	// maxWords and maxRefs bound the registers that the code may name.
	maxWords, maxRefs int
	// blocks gives the index of the first instruction of the block at each offset.
	blocks map[int]int
}

// decode fills in f, whose signature is set and whose descriptor declares so many registers.
func decode(m *Module, f *Function, code []byte, words, refs uint16) error {
	d := decoder{
		module: m, function: f, code: code, blocks: map[int]int{},
		maxWords: min(allowedRegisters(words), int(refBit)), maxRefs: min(allowedRegisters(refs), int(moveBit)),
	}
	if d.params(); d.err != nil {
		return fmt.Errorf("its parameters: %w", d.err)
	}
	for d.offset < len(code) {
		if err := d.block(); err != nil {
			return err
		}
	}
	if len(f.Code) == 0 {
		return input.Damaged("it has no code")
	}
	return d.resolveEdges()
}

// allowedRegisters rounds a declared count up to a power of two, as IREE's verifier does.
func allowedRegisters(declared uint16) int { return 1 << bits.Len16(max(declared, 1)-1) }

// params gives the parameters the first registers of each bank.
func (d *decoder) params() {
	var words, refs Register
	for _, letter := range []byte(d.function.Signature.Params) {
		var r Register
		switch letter {
		case 'r':
			r = refBit | refs
			refs++
		case 'i', 'f':
			r = words
			words++
		default:
			r = words + words%2
			words = r + 2
		}
		if r.IsMove() {
			d.fail("there are more than %d refs", d.maxRefs)
		}
		if d.check(r, letter); d.err != nil {
			return
		}
		d.function.Params = append(d.function.Params, r)
	}
}

func (d *decoder) block() error {
	start := d.offset
	if d.uint8() != blockMarker {
		return input.Damaged("the code at offset %#x is in no block", start)
	}
	f := d.function
	d.blocks[start] = len(f.Code)
	for d.offset < len(d.code) && d.code[d.offset] != blockMarker {
		origin := Origin{Offset: uint32(d.offset)}
		origin.Opcode = d.opcode()
		if d.instruction(origin); d.err != nil {
			return fmt.Errorf("%v at offset %#x: %w", origin.Opcode, origin.Offset, d.err)
		}
		if f.Code[len(f.Code)-1].Op.endsBlock() {
			return nil
		}
	}
	return input.Damaged("the block at offset %#x does not end in a branch, a return or a failure", start)
}

func (d *decoder) opcode() Opcode {
	o := Opcode(d.uint8())
	if o == f32Prefix || o == f64Prefix {
		return o<<8 | Opcode(d.uint8())
	}
	return o
}

// resolveEdges turns the target of each edge from an offset into an index.
func (d *decoder) resolveEdges() error {
	for i, in := range d.function.Code {
		if in.Variadic == nil {
			continue
		}
		for j, edge := range in.Edges {
			target, ok := d.blocks[edge.Target]
			if !ok {
				origin := d.function.Origins[i]
				return input.Damaged("%v at offset %#x leads to offset %#x, where no block starts", origin.Opcode, origin.Offset, edge.Target)
			}
			in.Edges[j].Target = target
		}
	}
	return nil
}

// instruction decodes the fields that follow an opcode, and appends the result.
func (d *decoder) instruction(origin Origin) {
	enc := origin.Opcode.encoding()
	if enc.op == 0 && d.err == nil {
		d.err = input.Unsupported("the VM has no such instruction; %s", UseCompiler)
	}
	in := Instruction{Op: enc.op, Scalar: enc.scalar}
	if strings.ContainsAny(enc.layout, "VMARNDeEjs") {
		in.Variadic = new(Variadic)
	}
	operands := 0
	for i, letter := range []byte(enc.layout) {
		switch {
		case letter == '>':
		case i > 0 && enc.layout[i-1] == '>':
			in.Result = d.register(letter, in.Scalar)
		case strings.IndexByte("iIvrm", letter) >= 0:
			in.Operands[operands] = d.register(letter, in.Scalar)
			operands++
		default:
			d.field(&in, letter)
		}
	}
	if d.err != nil {
		return
	}
	d.checkLists(&in)

	var resume []Edge
	if strings.Contains(enc.layout, "j") {
		resume, in.Edges = in.Edges, nil
	}
	d.emit(in, origin)
	if resume != nil {
		d.emit(Instruction{Op: Branch, Variadic: &Variadic{Edges: resume}}, origin)
	}
}

func (d *decoder) emit(in Instruction, origin Origin) {
	d.function.Code = append(d.function.Code, in)
	d.function.Origins = append(d.function.Origins, origin)
}

// field decodes a field that is not a single register.
func (d *decoder) field(in *Instruction, letter byte) {
	m := d.module
	switch letter {
	case 'c':
		if in.Immediate = uint64(d.uint32()); in.Scalar.Size() == 8 {
			in.Immediate |= uint64(d.uint32()) << 32
		}
	case 'g':
		in.Immediate = uint64(d.uint32())
		if !input.Within(in.Immediate, uint64(in.Scalar.Size()), uint64(m.GlobalBytes)) {
			d.fail("the global at offset %d ends beyond the module's %d bytes", in.Immediate, m.GlobalBytes)
		}
	case 'G':
		in.Immediate = d.ordinal(d.uint32(), m.GlobalRefs, "global ref")
	case 'd':
		in.Immediate = d.ordinal(d.uint32(), len(m.Rodata), "rodata segment")
	case 't':
		in.Type = uint16(d.ordinal(d.uint32(), len(m.Types), "type"))
	case 'f', 'p':
		d.callee(in, letter == 'p')
	case 's':
		in.Message = string(d.bytes(int(d.uint16())))
	case 'A':
		in.Args = readList[Register](d)
	case 'R':
		in.Results = readList[Register](d)
	case 'N':
		in.Counts = readList[uint16](d)
	case 'V':
		in.Args = d.registers(letterOf(in.Scalar))
	case 'M':
		in.Args = d.registers('r')
	case 'D':
		in.Dead = d.registers('r')
	case 'j':
		in.Edges = []Edge{{Target: int(d.uint32())}}
	case 'e':
		in.Edges = append(in.Edges, d.edge())
	case 'E':
		for n := d.uint16(); n > 0 && d.err == nil; n-- {
			in.Edges = append(in.Edges, d.edge())
		}
	}
}

func (d *decoder) ordinal(ordinal uint32, count int, what string) uint64 {
	if uint64(ordinal) >= uint64(count) {
		d.fail("it names %s %d of %d", what, ordinal, count)
	}
	return uint64(ordinal)
}

func (d *decoder) callee(in *Instruction, onlyImport bool) {
	switch ordinal := d.uint32(); {
	case ordinal&importBit != 0:
		in.Immediate = d.ordinal(ordinal&^importBit, len(d.module.Imports), "import")
		if in.Op == Call {
			in.Op = CallImport
		}
	case onlyImport:
		d.fail("it needs an import, and names function %d", ordinal)
	default:
		in.Immediate = d.ordinal(ordinal, len(d.module.Functions), "function")
	}
}

func (d *decoder) edge() Edge {
	edge := Edge{Target: int(d.uint32())}
	for n := d.listLength(); n > 0 && d.err == nil; n-- {
		c := Copy{From: Register(d.uint16()), To: Register(d.uint16())}
		d.check(c.From, bankOf(c.From))
		d.check(c.To, bankOf(c.From))
		edge.Copies = append(edge.Copies, c)
	}
	return edge
}

// checkLists checks the registers whose types depend on a signature, or may be of any type.
func (d *decoder) checkLists(in *Instruction) {
	switch in.Op {
	case Return:
		d.match(in.Args, d.function.Signature.Results, nil, "results")
	case Call:
		d.matchCall(in, d.module.Functions[in.Immediate].Signature)
	case CallImport:
		d.matchCall(in, d.module.Imports[in.Immediate].Signature)
		in.Dead = moved(in.Args)
	case Discard:
		for _, r := range in.Args {
			d.check(r, bankOf(r))
		}
		in.Dead = append(in.Dead, moved(in.Args)...)
	}
}

func moved(registers []Register) []Register {
	var moved []Register
	for _, r := range registers {
		if r.IsMove() {
			moved = append(moved, r)
		}
	}
	return moved
}

func (d *decoder) matchCall(in *Instruction, callee Signature) {
	in.Counts = d.match(in.Args, callee.Params, in.Counts, "arguments")
	d.match(in.Results, callee.Results, nil, "results")
}

// match checks registers against the letters of a signature. A variadic call has a size for
// each parameter, which means something only for tuples. match returns those that do.
func (d *decoder) match(registers []Register, letters string, sizes []uint16, what string) (counts []uint16) {
	next := 0
	for param, rest := 0, letters; rest != "" && d.err == nil; param++ {
		tuple, count := rest[:1], uint16(1)
		if rest = rest[1:]; tuple == "C" {
			if param >= len(sizes) {
				d.fail("it does not say how many tuples parameter %d has", param)
				break
			}
			tuple, rest, _ = strings.Cut(rest, "D")
			count = sizes[param]
			counts = append(counts, count)
		}
		n := int(count) * len(tuple)
		if next+n > len(registers) {
			d.fail("its %d %s are too few for %.200q", len(registers), what, letters)
			break
		}
		for i, r := range registers[next:][:n] {
			d.check(r, tuple[i%len(tuple)])
		}
		next += n
	}
	if next < len(registers) {
		d.fail("its %d %s are too many for %.200q", len(registers), what, letters)
	}
	return counts
}

// letterOf returns the signature's letter for a register that holds an s.
func letterOf(s Scalar) byte {
	if s.Size() == 8 {
		return 'I'
	}
	return 'i'
}

// bankOf returns the signature's letter for one register of the bank that r is in.
func bankOf(r Register) byte {
	if r.IsRef() {
		return 'r'
	}
	return 'i'
}

// register reads the register that a letter of a layout stands for.
func (d *decoder) register(letter byte, s Scalar) Register {
	r := Register(d.uint16())
	switch {
	case letter == 'v':
		letter = letterOf(s)
	case letter == 'm':
		letter = 'r'
	case letter == 'r' && r.IsMove():
		d.fail("it cannot move ref register %d", r.RefIndex())
	}
	d.check(r, letter)
	return r
}

func (d *decoder) registers(letter byte) []Register {
	registers := readList[Register](d)
	for _, r := range registers {
		d.check(r, letter)
	}
	return registers
}

// check verifies that r can hold what a signature's letter stands for, and makes room for it in the frame.
func (d *decoder) check(r Register, letter byte) {
	words := 1
	if letter == 'I' || letter == 'F' {
		words = 2
	}
	switch f := d.function; {
	case r.IsRef() && letter != 'r':
		d.fail("it has ref register %d where a number belongs", r.RefIndex())
	case !r.IsRef() && letter == 'r':
		d.fail("it has register %d where a ref belongs", r)
	case r.IsRef() && r.RefIndex() >= d.maxRefs:
		d.fail("it names ref register %d of %d", r.RefIndex(), d.maxRefs)
	case r.IsRef():
		f.Refs = max(f.Refs, r.RefIndex()+1)
	case int(r)%words != 0:
		d.fail("it has a 64-bit value in the odd register %d", r)
	case int(r)+words > d.maxWords:
		d.fail("it names register %d of %d", int(r)+words-1, d.maxWords)
	default:
		f.Words = max(f.Words, int(r)+words)
	}
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = input.Damaged(format, args...)
	}
}

// bytes returns the next n bytes, or nil after an error.
func (d *decoder) bytes(n int) []byte {
	if n > len(d.code)-d.offset {
		d.fail("it runs past the end of its function")
	}
	if d.err != nil {
		return nil
	}
	d.offset += n
	return d.code[d.offset-n : d.offset]
}

// number reads a little-endian number of up to four bytes.
func (d *decoder) number(size int) uint32 {
	var b [4]byte
	copy(b[:], d.bytes(size))
	return binary.LittleEndian.Uint32(b[:])
}

func (d *decoder) uint8() uint8   { return uint8(d.number(1)) }
func (d *decoder) uint16() uint16 { return uint16(d.number(2)) }
func (d *decoder) uint32() uint32 { return d.number(4) }

// listLength reads the start of a list, which is at an even offset.
func (d *decoder) listLength() int {
	d.bytes(d.offset % 2)
	return int(d.uint16())
}

func readList[T ~uint16](d *decoder) []T {
	data := d.bytes(2 * d.listLength())
	list := make([]T, len(data)/2)
	for i := range list {
		list[i] = T(binary.LittleEndian.Uint16(data[2*i:]))
	}
	return list
}
