package vm

import "github.com/gohal/gohal/internal/iree/bytecode"

// frame holds the registers of a running function. Each ref register owns its reference.
//
// The bytecode gives a 64-bit value two 32-bit words. Here every word has 64 bits, and such a
// value lies wholly in the first of its two, so that most operations need not know their width.
// The bits above a narrower value have no meaning: whatever depends on them extends it first.
type frame struct {
	words []uint64
	refs  []Ref
}

// ref borrows the ref in r.
func (f *frame) ref(r bytecode.Register) Ref { return f.refs[r.RefIndex()] }

// takeRef returns a reference of the caller's own to the ref in r.
func (f *frame) takeRef(r bytecode.Register) Ref { return take(&f.refs[r.RefIndex()], r.IsMove()) }

// setRef hands a reference over to r.
func (f *frame) setRef(r bytecode.Register, ref Ref) { replace(&f.refs[r.RefIndex()], ref) }

func (f *frame) discard(registers []bytecode.Register) {
	for _, r := range registers {
		f.setRef(r, nil)
	}
}

// assign copies or moves a register of source, which may be f, to one of f.
func (f *frame) assign(to bytecode.Register, source *frame, from bytecode.Register) {
	if from.IsRef() {
		f.setRef(to, source.takeRef(from))
	} else {
		f.words[to] = source.words[from]
	}
}

// cast assigns one ref register to another, if its ref has type t.
func (f *frame) cast(to, from bytecode.Register, t bytecode.Type) error {
	if err := checkType(f.ref(from), t); err != nil {
		return err
	}
	f.setRef(to, f.takeRef(from))
	return nil
}

// selectRef also releases the ref that is not chosen, if it is moved.
func (f *frame) selectRef(in *bytecode.Instruction, t bytecode.Type) error {
	chosen, other := in.Operands[1], in.Operands[2]
	if !f.isTrue(in.Operands[0]) {
		chosen, other = other, chosen
	}
	if err := f.cast(in.Result, chosen, t); err != nil {
		return err
	}
	if other.IsMove() && other.RefIndex() != in.Result.RefIndex() {
		f.setRef(other, nil)
	}
	return nil
}

// switchCase returns the register that a switch chooses.
func (f *frame) switchCase(in *bytecode.Instruction) bytecode.Register {
	if i := f.index(in.Operands[0]); i < uint64(len(in.Args)) {
		return in.Args[i]
	}
	return in.Operands[1]
}

// edge returns the edge that a branch takes.
func (f *frame) edge(in *bytecode.Instruction) *bytecode.Edge {
	switch {
	case in.Op == bytecode.CondBranch && !f.isTrue(in.Operands[0]):
		return &in.Edges[1]
	case in.Op == bytecode.BranchTable && f.index(in.Operands[0]) < uint64(len(in.Edges)-1):
		return &in.Edges[1+f.index(in.Operands[0])]
	}
	return &in.Edges[0]
}

// index reads a 32-bit register without its sign, so that a negative index is past every end.
func (f *frame) index(r bytecode.Register) uint64 { return uint64(uint32(f.words[r])) }

func (f *frame) isTrue(r bytecode.Register) bool { return uint32(f.words[r]) != 0 }

// signed reads operand i of in as a signed number of the instruction's type.
func (f *frame) signed(in *bytecode.Instruction, i int) int64 {
	return signExtend(f.words[in.Operands[i]], in.Scalar)
}

// unsigned reads operand i of in as an unsigned number of the instruction's type.
func (f *frame) unsigned(in *bytecode.Instruction, i int) uint64 {
	return zeroExtend(f.words[in.Operands[i]], in.Scalar)
}
