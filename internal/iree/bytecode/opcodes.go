package bytecode

import "fmt"

// Opcode is an instruction's number in a file. That of an extension has its prefix in the upper byte.
type Opcode uint16

const (
	// blockMarker starts each block. It is no instruction.
	blockMarker = 0x79
	f32Prefix   = 0xe0
	f64Prefix   = 0xe1
)

// Mnemonic returns the name that IREE's tools give o, without "vm.", or "" if o is unknown.
func (o Opcode) Mnemonic() string { return o.encoding().mnemonic }

// String returns the name of o, such as "vm.add.i32", or else its number.
func (o Opcode) String() string {
	if name := o.Mnemonic(); name != "" {
		return "vm." + name
	}
	return fmt.Sprintf("opcode %#x", uint16(o))
}

// encoding returns the zero value for an unknown opcode.
func (o Opcode) encoding() encoding {
	var table []encoding
	switch o >> 8 {
	case 0:
		table = coreOpcodes
	case f32Prefix:
		table = f32Opcodes
	case f64Prefix:
		table = f64Opcodes
	}
	if i := int(o & 0xff); i < len(table) {
		return table[i]
	}
	return encoding{}
}

// encoding says what an opcode does, and what follows it in a file.
type encoding struct {
	mnemonic string
	op       Op
	scalar   Scalar
	// layout has a letter for each field:
	//
	//	i I  a 32-bit or a 64-bit register    c    a constant of the scalar's type
	//	v    a register of the scalar's type  g G  a global's byte offset, a global ref
	//	r m  a ref, a ref that may be moved   d t  a rodata segment, a type
	//	>    the next register is the result  f p  a function or an import, an import
	//	V M  a list of v, a list of m         e E  an edge, a list of edges
	//	A R  lists of arguments and results   j    the block at which a call resumes
	//	N    the counts of a call's tuples    s    a string
	//	D    a list of refs to release
	layout string
}

const (
	unaryOp    = "v>v"
	binaryOp   = "vv>v"
	ternaryOp  = "vvv>v"
	shiftOp    = "vi>v"
	predicate  = "v>i"
	comparison = "vv>i"
)

// A goroutine can block, so a yield is a plain branch, and a yieldable call is a call and
// a branch. Like IREE's runtime, the VM has no debugger: trace and print only release
// what is moved to them, and break and cond_break only branch.
var coreOpcodes = []encoding{
	0x00: {"global.load.i32", LoadGlobal, I32, "g>v"},
	0x01: {"global.store.i32", StoreGlobal, I32, "gv"},
	0x02: {"global.load.indirect.i32", LoadIndirect, I32, "i>v"},
	0x03: {"global.store.indirect.i32", StoreIndirect, I32, "iv"},
	0x04: {"global.load.i64", LoadGlobal, I64, "g>v"},
	0x05: {"global.store.i64", StoreGlobal, I64, "gv"},
	0x06: {"global.load.indirect.i64", LoadIndirect, I64, "i>v"},
	0x07: {"global.store.indirect.i64", StoreIndirect, I64, "iv"},
	0x08: {"global.load.ref", LoadGlobalRef, 0, "Gt>m"},
	0x09: {"global.store.ref", StoreGlobalRef, 0, "Gtm"},
	0x0a: {"global.load.indirect.ref", LoadIndirectRef, 0, "it>m"},
	0x0b: {"global.store.indirect.ref", StoreIndirectRef, 0, "itm"},
	0x0c: {"const.i32.zero", Const, I32, ">v"},
	0x0d: {"const.i32", Const, I32, "c>v"},
	0x0e: {"const.i64.zero", Const, I64, ">v"},
	0x0f: {"const.i64", Const, I64, "c>v"},
	0x10: {"const.ref.zero", NullRef, 0, ">m"},
	0x11: {"const.ref.rodata", Rodata, 0, "d>m"},
	0x12: {"list.alloc", ListAlloc, 0, "ti>m"},
	0x13: {"list.reserve", ListReserve, 0, "ri"},
	0x14: {"list.size", ListSize, 0, "r>i"},
	0x15: {"list.resize", ListResize, 0, "ri"},
	0x16: {"list.get.i32", ListGet, I32, "ri>v"},
	0x17: {"list.set.i32", ListSet, I32, "riv"},
	0x18: {"list.get.i64", ListGet, I64, "ri>v"},
	0x19: {"list.set.i64", ListSet, I64, "riv"},
	0x1a: {"list.get.ref", ListGetRef, 0, "rit>m"},
	0x1b: {"list.set.ref", ListSetRef, 0, "rim"},
	0x1c: {"select.i32", Select, I32, "ivv>v"},
	0x1d: {"select.i64", Select, I64, "ivv>v"},
	0x1e: {"select.ref", SelectRef, 0, "itmm>m"},
	0x1f: {"switch.i32", Switch, I32, "ivV>v"},
	0x20: {"switch.i64", Switch, I64, "ivV>v"},
	0x21: {"switch.ref", SwitchRef, 0, "itmM>m"},
	0x22: {"add.i32", Add, I32, binaryOp},
	0x23: {"sub.i32", Sub, I32, binaryOp},
	0x24: {"mul.i32", Mul, I32, binaryOp},
	0x25: {"div.i32.s", DivS, I32, binaryOp},
	0x26: {"div.i32.u", DivU, I32, binaryOp},
	0x27: {"rem.i32.s", RemS, I32, binaryOp},
	0x28: {"rem.i32.u", RemU, I32, binaryOp},
	0x29: {"fma.i32", MulAdd, I32, ternaryOp},
	0x2a: {"add.i64", Add, I64, binaryOp},
	0x2b: {"sub.i64", Sub, I64, binaryOp},
	0x2c: {"mul.i64", Mul, I64, binaryOp},
	0x2d: {"div.i64.s", DivS, I64, binaryOp},
	0x2e: {"div.i64.u", DivU, I64, binaryOp},
	0x2f: {"rem.i64.s", RemS, I64, binaryOp},
	0x30: {"rem.i64.u", RemU, I64, binaryOp},
	0x31: {"fma.i64", MulAdd, I64, ternaryOp},
	0x32: {"not.i32", Not, I32, unaryOp},
	0x33: {"and.i32", And, I32, binaryOp},
	0x34: {"or.i32", Or, I32, binaryOp},
	0x35: {"xor.i32", Xor, I32, binaryOp},
	0x36: {"not.i64", Not, I64, unaryOp},
	0x37: {"and.i64", And, I64, binaryOp},
	0x38: {"or.i64", Or, I64, binaryOp},
	0x39: {"xor.i64", Xor, I64, binaryOp},
	0x3a: {"shl.i32", ShiftLeft, I32, shiftOp},
	0x3b: {"shr.i32.s", ShiftRightS, I32, shiftOp},
	0x3c: {"shr.i32.u", ShiftRightU, I32, shiftOp},
	0x3d: {"shl.i64", ShiftLeft, I64, shiftOp},
	0x3e: {"shr.i64.s", ShiftRightS, I64, shiftOp},
	0x3f: {"shr.i64.u", ShiftRightU, I64, shiftOp},
	0x40: {"trunc.i32.i8", ZeroExtend, I8, "i>i"},
	0x41: {"trunc.i32.i16", ZeroExtend, I16, "i>i"},
	0x42: {"trunc.i64.i32", ZeroExtend, I32, "I>i"},
	0x43: {"ext.i8.i32.s", SignExtend, I8, "i>i"},
	0x44: {"ext.i8.i32.u", ZeroExtend, I8, "i>i"},
	0x45: {"ext.i16.i32.s", SignExtend, I16, "i>i"},
	0x46: {"ext.i16.i32.u", ZeroExtend, I16, "i>i"},
	0x47: {"ext.i32.i64.s", SignExtend, I32, "i>I"},
	0x48: {"ext.i32.i64.u", ZeroExtend, I32, "i>I"},
	0x49: {"cmp.eq.i32", Equal, I32, comparison},
	0x4a: {"cmp.ne.i32", NotEqual, I32, comparison},
	0x4b: {"cmp.lt.i32.s", LessS, I32, comparison},
	0x4c: {"cmp.lt.i32.u", LessU, I32, comparison},
	0x4d: {"cmp.nz.i32", NonZero, I32, predicate},
	0x4e: {"cmp.eq.i64", Equal, I64, comparison},
	0x4f: {"cmp.ne.i64", NotEqual, I64, comparison},
	0x50: {"cmp.lt.i64.s", LessS, I64, comparison},
	0x51: {"cmp.lt.i64.u", LessU, I64, comparison},
	0x52: {"cmp.nz.i64", NonZero, I64, predicate},
	0x53: {"cmp.eq.ref", EqualRef, 0, "rr>i"},
	0x54: {"cmp.ne.ref", NotEqualRef, 0, "rr>i"},
	0x55: {"cmp.nz.ref", NonNull, 0, "r>i"},
	0x56: {"br", Branch, 0, "e"},
	0x57: {"cond_br", CondBranch, 0, "iee"},
	0x58: {"call", Call, 0, "fAR"},
	0x59: {"call.variadic", Call, 0, "pNAR"},
	0x5a: {"return", Return, 0, "A"},
	0x5b: {"fail", Fail, 0, "is"},
	0x5c: {"import.resolved", ImportResolved, 0, "p>i"},
	0x5d: {"yield", Branch, 0, "e"},
	0x5e: {"trace", Discard, 0, "sA"},
	0x5f: {"print", Discard, 0, "sA"},
	0x60: {"cond_break", Branch, 0, "ie"},
	0x61: {"break", Branch, 0, "e"},
	0x62: {"buffer.load.i8.u", BufferLoadU, I8, "rI>v"},
	0x63: {"buffer.load.i8.s", BufferLoadS, I8, "rI>v"},
	0x64: {"buffer.load.i16.u", BufferLoadU, I16, "rI>v"},
	0x65: {"buffer.load.i16.s", BufferLoadS, I16, "rI>v"},
	0x66: {"buffer.load.i32", BufferLoadU, I32, "rI>v"},
	0x67: {"buffer.load.i64", BufferLoadU, I64, "rI>v"},
	0x68: {"buffer.store.i8", BufferStore, I8, "rIv"},
	0x69: {"buffer.store.i16", BufferStore, I16, "rIv"},
	0x6a: {"buffer.store.i32", BufferStore, I32, "rIv"},
	0x6b: {"buffer.store.i64", BufferStore, I64, "rIv"},
	0x6c: {"buffer.alloc", BufferAlloc, 0, "Ii>m"},
	0x6d: {"buffer.clone", BufferClone, 0, "rIIi>m"},
	0x6e: {"buffer.length", BufferLength, 0, "r>I"},
	0x6f: {"buffer.copy", BufferCopy, 0, "rIrII"},
	0x70: {"buffer.compare", BufferCompare, 0, "rIrII>i"},
	0x71: {"buffer.fill.i8", BufferFill, I8, "rIIv"},
	0x72: {"buffer.fill.i16", BufferFill, I16, "rIIv"},
	0x73: {"buffer.fill.i32", BufferFill, I32, "rIIv"},
	0x74: {"buffer.fill.i64", BufferFill, I64, "rIIv"},
	0x75: {"ctlz.i32", LeadingZeros, I32, unaryOp},
	0x76: {"ctlz.i64", LeadingZeros, I64, unaryOp},
	0x77: {"abs.i32", Abs, I32, unaryOp},
	0x78: {"abs.i64", Abs, I64, unaryOp},
	0x7a: {"min.i32.s", MinS, I32, binaryOp},
	0x7b: {"min.i32.u", MinU, I32, binaryOp},
	0x7c: {"max.i32.s", MaxS, I32, binaryOp},
	0x7d: {"max.i32.u", MaxU, I32, binaryOp},
	0x7e: {"min.i64.s", MinS, I64, binaryOp},
	0x7f: {"min.i64.u", MinU, I64, binaryOp},
	0x80: {"max.i64.s", MaxS, I64, binaryOp},
	0x81: {"max.i64.u", MaxU, I64, binaryOp},
	0x82: {"cast.any.ref", CastRef, 0, "mt>m"},
	0x83: {"br_table", BranchTable, 0, "ieE"},
	0x84: {"buffer.hash", BufferHash, 0, "rII>I"},
	0x85: {"discard.refs", Discard, 0, "D"},
	0x86: {"assign.ref", AssignRef, 0, "m>m"},
	0x87: {"call.yieldable", Call, 0, "fAjR"},
	0x88: {"call.variadic.yieldable", Call, 0, "pNAjR"},
}

// In IREE, cmp.ne.f32.o holds for NaN just as cmp.ne.f32.u does. Release 3.14 has fpowi with no
// change of the bytecode's version.
var f32Opcodes = []encoding{
	0x00: {"global.load.f32", LoadGlobal, F32, "g>v"},
	0x01: {"global.store.f32", StoreGlobal, F32, "gv"},
	0x02: {"global.load.indirect.f32", LoadIndirect, F32, "i>v"},
	0x03: {"global.store.indirect.f32", StoreIndirect, F32, "iv"},
	0x04: {"const.f32.zero", Const, F32, ">v"},
	0x05: {"const.f32", Const, F32, "c>v"},
	0x06: {"list.get.f32", ListGet, F32, "ri>v"},
	0x07: {"list.set.f32", ListSet, F32, "riv"},
	0x08: {"select.f32", Select, F32, "ivv>v"},
	0x09: {"switch.f32", Switch, F32, "ivV>v"},
	0x0a: {"add.f32", FloatAdd, F32, binaryOp},
	0x0b: {"sub.f32", FloatSub, F32, binaryOp},
	0x0c: {"mul.f32", FloatMul, F32, binaryOp},
	0x0d: {"div.f32", FloatDiv, F32, binaryOp},
	0x0e: {"rem.f32", FloatRem, F32, binaryOp},
	0x0f: {"fma.f32", FloatMulAdd, F32, ternaryOp},
	0x10: {"abs.f32", FloatAbs, F32, unaryOp},
	0x11: {"neg.f32", FloatNeg, F32, unaryOp},
	0x12: {"ceil.f32", Ceil, F32, unaryOp},
	0x13: {"floor.f32", Floor, F32, unaryOp},
	0x14: {"cast.si32.f32", SignedToF32, I32, "i>i"},
	0x15: {"cast.ui32.f32", UnsignedToF32, I32, "i>i"},
	0x16: {"cast.f32.si32", FloatToInt32, F32, "i>i"},
	0x17: {"cast.f32.ui32", FloatToInt32, F32, "i>i"},
	0x18: {"bitcast.i32.f32", ZeroExtend, I32, "i>i"},
	0x19: {"bitcast.f32.i32", ZeroExtend, F32, "i>i"},
	0x1a: {"atan.f32", Atan, F32, unaryOp},
	0x1b: {"atan2.f32", Atan2, F32, binaryOp},
	0x1c: {"cos.f32", Cos, F32, unaryOp},
	0x1d: {"sin.f32", Sin, F32, unaryOp},
	0x1e: {"exp.f32", Exp, F32, unaryOp},
	0x1f: {"exp2.f32", Exp2, F32, unaryOp},
	0x20: {"expm1.f32", Expm1, F32, unaryOp},
	0x21: {"log.f32", Log, F32, unaryOp},
	0x22: {"log10.f32", Log10, F32, unaryOp},
	0x23: {"log1p.f32", Log1p, F32, unaryOp},
	0x24: {"log2.f32", Log2, F32, unaryOp},
	0x25: {"pow.f32", Pow, F32, binaryOp},
	0x26: {"rsqrt.f32", Rsqrt, F32, unaryOp},
	0x27: {"sqrt.f32", Sqrt, F32, unaryOp},
	0x28: {"tanh.f32", Tanh, F32, unaryOp},
	0x29: {"erf.f32", Erf, F32, unaryOp},
	0x2a: {"cmp.eq.f32.o", FloatEqual, F32, comparison},
	0x2b: {"cmp.eq.f32.u", FloatEqualUnordered, F32, comparison},
	0x2c: {"cmp.ne.f32.o", FloatNotEqual, F32, comparison},
	0x2d: {"cmp.ne.f32.u", FloatNotEqual, F32, comparison},
	0x2e: {"cmp.lt.f32.o", FloatLess, F32, comparison},
	0x2f: {"cmp.lt.f32.u", FloatLessUnordered, F32, comparison},
	0x30: {"cmp.lte.f32.o", FloatLessEqual, F32, comparison},
	0x31: {"cmp.lte.f32.u", FloatLessEqualUnordered, F32, comparison},
	0x32: {"cmp.nan.f32", FloatIsNaN, F32, predicate},
	0x33: {"buffer.load.f32", BufferLoadU, F32, "rI>v"},
	0x34: {"buffer.store.f32", BufferStore, F32, "rIv"},
	0x35: {"buffer.fill.f32", BufferFill, F32, "rIIv"},
	0x36: {"round.f32", Round, F32, unaryOp},
	0x37: {"min.f32", FloatMin, F32, binaryOp},
	0x38: {"max.f32", FloatMax, F32, binaryOp},
	0x39: {"round.f32.even", RoundEven, F32, unaryOp},
	0x3a: {"cast.f32.si64", FloatToInt64, F32, "i>I"},
	0x3b: {"cast.f32.ui64", FloatToUint64, F32, "i>I"},
	0x3c: {"cast.si64.f32", SignedToF32, I64, "I>i"},
	0x3d: {"cast.ui64.f32", UnsignedToF32, I64, "I>i"},
	0x3e: {"fpowi.f32", PowInt, F32, "vi>v"},
}

var f64Opcodes = []encoding{
	0x00: {"global.load.f64", LoadGlobal, F64, "g>v"},
	0x01: {"global.store.f64", StoreGlobal, F64, "gv"},
	0x02: {"global.load.indirect.f64", LoadIndirect, F64, "i>v"},
	0x03: {"global.store.indirect.f64", StoreIndirect, F64, "iv"},
	0x04: {"const.f64.zero", Const, F64, ">v"},
	0x05: {"const.f64", Const, F64, "c>v"},
	0x06: {"list.get.f64", ListGet, F64, "ri>v"},
	0x07: {"list.set.f64", ListSet, F64, "riv"},
	0x08: {"select.f64", Select, F64, "ivv>v"},
	0x09: {"switch.f64", Switch, F64, "ivV>v"},
	0x0a: {"add.f64", FloatAdd, F64, binaryOp},
	0x0b: {"sub.f64", FloatSub, F64, binaryOp},
	0x0c: {"mul.f64", FloatMul, F64, binaryOp},
	0x0d: {"div.f64", FloatDiv, F64, binaryOp},
	0x0e: {"rem.f64", FloatRem, F64, binaryOp},
	0x0f: {"fma.f64", FloatMulAdd, F64, ternaryOp},
	0x10: {"abs.f64", FloatAbs, F64, unaryOp},
	0x11: {"neg.f64", FloatNeg, F64, unaryOp},
	0x12: {"ceil.f64", Ceil, F64, unaryOp},
	0x13: {"floor.f64", Floor, F64, unaryOp},
	0x14: {"trunc.f64.f32", FloatToF32, F64, "I>i"},
	0x15: {"ext.f32.f64", FloatToF64, F32, "i>I"},
	0x16: {"cast.si32.f64", SignedToF64, I32, "i>I"},
	0x17: {"cast.ui32.f64", UnsignedToF64, I32, "i>I"},
	0x18: {"cast.f64.si32", FloatToInt32, F64, "I>i"},
	0x19: {"cast.f64.ui32", FloatToInt32, F64, "I>i"},
	0x1a: {"cast.si64.f64", SignedToF64, I64, "I>I"},
	0x1b: {"cast.ui64.f64", UnsignedToF64, I64, "I>I"},
	0x1c: {"cast.f64.si64", FloatToInt64, F64, "I>I"},
	0x1d: {"cast.f64.ui64", FloatToUint64, F64, "I>I"},
	0x1e: {"bitcast.i64.f64", ZeroExtend, I64, "I>I"},
	0x1f: {"bitcast.f64.i64", ZeroExtend, F64, "I>I"},
	0x20: {"atan.f64", Atan, F64, unaryOp},
	0x21: {"atan2.f64", Atan2, F64, binaryOp},
	0x22: {"cos.f64", Cos, F64, unaryOp},
	0x23: {"sin.f64", Sin, F64, unaryOp},
	0x24: {"exp.f64", Exp, F64, unaryOp},
	0x25: {"exp2.f64", Exp2, F64, unaryOp},
	0x26: {"expm1.f64", Expm1, F64, unaryOp},
	0x27: {"log.f64", Log, F64, unaryOp},
	0x28: {"log10.f64", Log10, F64, unaryOp},
	0x29: {"log1p.f64", Log1p, F64, unaryOp},
	0x2a: {"log2.f64", Log2, F64, unaryOp},
	0x2b: {"pow.f64", Pow, F64, binaryOp},
	0x2c: {"rsqrt.f64", Rsqrt, F64, unaryOp},
	0x2d: {"sqrt.f64", Sqrt, F64, unaryOp},
	0x2e: {"tanh.f64", Tanh, F64, unaryOp},
	0x2f: {"erf.f64", Erf, F64, unaryOp},
	0x30: {"cmp.eq.f64.o", FloatEqual, F64, comparison},
	0x31: {"cmp.eq.f64.u", FloatEqualUnordered, F64, comparison},
	0x32: {"cmp.ne.f64.o", FloatNotEqual, F64, comparison},
	0x33: {"cmp.ne.f64.u", FloatNotEqual, F64, comparison},
	0x34: {"cmp.lt.f64.o", FloatLess, F64, comparison},
	0x35: {"cmp.lt.f64.u", FloatLessUnordered, F64, comparison},
	0x36: {"cmp.lte.f64.o", FloatLessEqual, F64, comparison},
	0x37: {"cmp.lte.f64.u", FloatLessEqualUnordered, F64, comparison},
	0x38: {"cmp.nan.f64", FloatIsNaN, F64, predicate},
	0x39: {"buffer.load.f64", BufferLoadU, F64, "rI>v"},
	0x3a: {"buffer.store.f64", BufferStore, F64, "rIv"},
	0x3b: {"buffer.fill.f64", BufferFill, F64, "rIIv"},
	0x3c: {"round.f64", Round, F64, unaryOp},
	0x3d: {"min.f64", FloatMin, F64, binaryOp},
	0x3e: {"max.f64", FloatMax, F64, binaryOp},
	0x3f: {"round.f64.even", RoundEven, F64, unaryOp},
	0x40: {"fpowi.f64", PowInt, F64, "vi>v"},
}
