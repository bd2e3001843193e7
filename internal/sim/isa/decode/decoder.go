package decode

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

//go:generate go test -run TestOpcodeTablesMatchLLVM -update

//go:embed opcodes/*.txt
var opcodeFiles embed.FS

// The errors of [Decoder.Decode].
var (
	ErrUnknown   = errors.New("unknown encoding")
	ErrGraphics  = errors.New("the virtual GPU does not implement graphics")
	ErrTruncated = errors.New("truncated instruction")
)

// field is a range of bits in an instruction.
type field struct{ low, width uint8 }

// encoding says how to recognise a format and where its operands lie.
type encoding struct {
	format      Format
	mask, match uint32
	opcode      field
	words       int
	operands    func(*reader)
}

// Decoder decodes the instructions of one chip.
type Decoder struct {
	generation
	chip       chip.Chip
	isa        *chip.ISA
	operations [formatCount]map[uint32]*optable.Operation // by opcode
}

// New returns the decoder for a chip that has an ISA.
func New(c chip.Chip) (*Decoder, error) {
	g, ok := generationOf(c)
	if !ok {
		return nil, fmt.Errorf("cannot decode the instructions of %s", c.Name)
	}
	opcodes, err := opcodeFiles.ReadFile("opcodes/" + c.ISA.Opcodes + ".txt")
	if err != nil {
		return nil, fmt.Errorf("no opcode table for %s: %w", c.Name, err)
	}
	table, err := optable.For(c.Generation)
	if err != nil {
		return nil, err
	}
	d := &Decoder{generation: g, chip: c, isa: c.ISA}
	for format := range formatCount {
		d.operations[format] = map[uint32]*optable.Operation{}
	}
	for line := range strings.Lines(string(opcodes)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		columns := strings.Fields(line)
		opcode, err := strconv.ParseUint(columns[1], 10, 32)
		if err != nil {
			return nil, fmt.Errorf("opcode table for %s: %w", c.Name, err)
		}
		d.operations[slices.Index(formatNames[:], columns[0])][uint32(opcode)] = table.Lookup(columns[2])
	}
	return d, nil
}

// Operations yields the operation of each of the chip's opcodes, in no particular order.
func (d *Decoder) Operations() iter.Seq2[Format, *optable.Operation] {
	return func(yield func(Format, *optable.Operation) bool) {
		for format, operations := range d.operations {
			for _, op := range operations {
				if !yield(Format(format), op) {
					return
				}
			}
		}
	}
}

// Decode decodes the instruction at the start of code.
func (d *Decoder) Decode(code []uint32) (Inst, error) {
	if len(code) == 0 {
		return Inst{}, ErrTruncated
	}
	e := d.encodingOf(code[0])
	if e == nil {
		return Inst{}, d.explain(code[0])
	}
	r := reader{Decoder: d, Inst: blank(e.format)}
	copy(r.code[:], code)
	r.Words = e.words
	if r.Words > len(code) {
		return Inst{}, ErrTruncated
	}
	r.setOpcode(r.bits(e.opcode.low, e.opcode.width))
	e.operands(&r)
	if r.Name == "" {
		return Inst{}, ErrUnknown
	}
	if r.usesLiteral() {
		if r.Words > 2 || (r.Format == VOP3 || r.Format == VOP3P) && !d.isa.VOP3Literal {
			return Inst{}, ErrUnknown
		}
		r.Literal = r.nextWord()
		if r.Second != nil {
			r.Second.Literal = r.Literal
		}
	}
	if r.Words > len(code) {
		return Inst{}, ErrTruncated
	}
	return r.Inst, nil
}

func blank(format Format) Inst {
	return Inst{
		Format: format, Dst: None, MaskDst: None, Src: [3]Operand{None, None, None},
		Address: Address{VAddr: None, SBase: None, SOffset: None},
	}
}

func (in *Inst) usesLiteral() bool {
	return slices.Contains(in.Src[:], Literal) || in.Second != nil && in.Second.usesLiteral()
}

// reader is an instruction being decoded.
type reader struct {
	*Decoder
	Inst
	code   [MaxWords]uint32
	opcode uint32
}

// unknown stands for the operation of an opcode that the chip lacks. It has no mnemonic.
var unknown optable.Operation

func (r *reader) setOpcode(opcode uint32) {
	r.opcode, r.Op = opcode, cmp.Or(r.operations[r.Format][opcode], &unknown)
	r.Name = r.Op.Mnemonic
}

func (r *reader) nextWord() uint32 {
	r.Words++
	return r.code[r.Words-1]
}

func (r *reader) bits(low, width uint8) uint32 { return extract(r.code[low/32], low%32, width) }
func (r *reader) small(low, width uint8) uint8 { return uint8(r.bits(low, width)) }
func (r *reader) flag(bit uint8) bool          { return r.bits(bit, 1) != 0 }
func (r *reader) vgpr(low uint8) Operand       { return V0 + Operand(r.bits(low, 8)) }

func (r *reader) signed(low, width uint8) int32 {
	return int32(r.bits(low, width)<<(32-width)) >> (32 - width)
}

// operand reads a scalar or general operand.
func (r *reader) operand(low, width uint8) Operand { return r.numbered(r.bits(low, width)) }

// numbered returns the operand that has the given number on this chip.
func (r *reader) numbered(n uint32) Operand {
	o := Operand(n)
	if r.swapsM0AndNull && (o == M0 || o == Null) {
		o ^= M0 ^ Null
	}
	return o
}

func extract(word uint32, low, width uint8) uint32 { return word >> low & (1<<width - 1) }

// accumulation turns a vector register into the accumulation register of the same number.
func accumulation(o Operand, yes bool) Operand {
	if yes && o.IsVector() {
		return o - V0 + A0
	}
	return o
}
