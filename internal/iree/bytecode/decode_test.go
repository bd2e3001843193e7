package bytecode_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/bytecode"
	bt "github.com/gohal/gohal/internal/iree/bytecode/bytecodetest"
)

// around puts f in a module that has one or two of everything.
func around(f bt.Function) bt.Module {
	f.Name = "f"
	return bt.Module{
		Types: []string{"!vm.buffer"}, Rodata: []string{"data"}, GlobalBytes: 12, GlobalRefs: 1,
		Imports:   []bt.Import{{Name: "a.plain", Signature: "iIr_r"}, {Name: "a.variadic", Signature: "iCrIDCiD_v"}},
		Functions: []bt.Function{f, {Signature: "I_i", Source: "return [i0]"}},
	}
}

func TestTheVerifierRefuses(t *testing.T) {
	for source, says := range map[string]string{
		"add.i32 i0 i16 i0":              "vm.add.i32 at offset 0x1: malformed file: it names register 16 of 16",
		"add.i32 i0 i0 i16":              "register 16 of 16",
		"add.f64 i0 i3 i0":               "64-bit value in the odd register 3",
		"add.i32 i0 r1 i0":               "ref register 1 where a number belongs",
		"assign.ref i1 r0":               "register 1 where a ref belongs",
		"assign.ref R16 r0":              "ref register 16 of 16",
		"cmp.nz.ref R1 i0":               "cannot move ref register 1",
		"switch.i64 i0 i0 [i2 i5] i0":    "odd register 5",
		"switch.ref i0 0 r0 [r1 i2] r0":  "register 2 where a ref belongs",
		"discard.refs [i1]":              "register 1 where a ref belongs",
		`trace "" [i0 r16]`:              "ref register 16 of 16",
		"global.load.i64 8 i0":           "global at offset 8 ends beyond the module's 12 bytes",
		"global.store.i32 -1 i0":         "global at offset 4294967295",
		"global.load.ref 1 0 r0":         "global ref 1 of 1",
		"global.load.ref 0 0x10000 r0":   "type 65536 of 1",
		"const.ref.rodata 1 r0":          "rodata segment 1 of 1",
		"call 2 [] []":                   "function 2 of 2",
		"call @2 [] []":                  "import 2 of 2",
		"import.resolved 1 i0":           "needs an import, and names function 1",
		"call.variadic 1 [-1] [i0] [i0]": "needs an import",
		"call 1 [] [i0]":                 `0 arguments are too few for "I"`,
		"call 1 [i0 i2] [i0]":            `2 arguments are too many for "I"`,
		"call 1 [i1] [i0]":               "odd register 1",
		"call 1 [i0] []":                 `0 results are too few for "i"`,
		"call @0 [i0 i2 r0] [i0]":        "register 0 where a ref belongs",
		"call @1 [i0] []":                "how many tuples parameter 1 has",
		"return [i0]":                    `1 results are too many for ""`,
		"br 1 {}":                        "vm.br at offset 0x1 leads to offset 0x1, where no block starts",
		"br_table i0 0 {} 1:16 99 {}":    "leads to offset 0x63",
		"br 0 {i0 r0}":                   "ref register 0 where a number belongs",
		"br 0 {r16 r0}":                  "ref register 16 of 16",

		"call.yieldable 1 [i0] 3 [i0]":            "leads to offset 0x3",
		"call.variadic @1 [-1 1] [i0 r0 i2] []":   "how many tuples parameter 2 has",
		"call.variadic @1 [-1 2 0] [i0 r0 i2] []": "3 arguments are too few",
		"call.variadic @1 [-1 1 0] [i0 i2 r0] []": "register 2 where a ref belongs",
		"const.i32.zero i0":                       "block at offset 0x0 does not end",
		"const.i32.zero i0; next: return []":      "block at offset 0x0 does not end",
		"return []; const.i32.zero i0; return []": "code at offset 0x4 is in no block",
		"const.i64 1":              "runs past the end",
		"return 1000:16":           "runs past the end",
		"fail i0 1000:16":          "runs past the end",
		"br_table i0 0 {} 1000:16": "runs past the end",
		"0xe0:8":                   "runs past the end",
	} {
		_, err := load(around(bt.Function{Source: source}).Bytes(t))
		assert.ErrorIs(t, err, hal.ErrMalformed, source)
		assert.ErrorContains(t, err, says, source)
		assert.ErrorContains(t, err, "m.f: ", source)
	}
}

func TestTheVerifierChecksTheFrame(t *testing.T) {
	for says, f := range map[string]bt.Function{
		"it has no code":                   {Code: []byte{}},
		"it names register 3 of 2":         {Signature: "iI_v", Words: 2, Source: "return []"},
		"it names ref register 1 of 1":     {Signature: "rr_v", Refs: 1, Source: "return []"},
		"there are more than 16384 refs":   {Signature: strings.Repeat("r", 1<<14+1) + "_v", Refs: 0xffff, Source: "return []"},
		"ref register 0 where a number be": {Signature: strings.Repeat("i", 1<<15+1) + "_v", Words: 0xffff, Source: "return []"},
	} {
		_, err := load(around(f).Bytes(t))
		assert.ErrorIs(t, err, hal.ErrMalformed, says)
		assert.ErrorContains(t, err, says)
	}
}

func TestAnUnknownOpcodeIsNamedByNumber(t *testing.T) {
	for source, says := range map[string]string{"0x89:8": "opcode 0x89", "0xe0:8 0x3f:8": "opcode 0xe03f", "0xe1:8 0xff:8": "opcode 0xe1ff"} {
		_, err := load(around(bt.Function{Source: source}).Bytes(t))
		assert.ErrorIs(t, err, hal.ErrUnsupported)
		assert.ErrorContains(t, err, says+" at offset 0x1")
		assert.ErrorContains(t, err, "iree-base-compiler==3.14.0")
	}
}

func TestTheFrameHoldsTheRegistersInUse(t *testing.T) {
	// IREE allows the declared number of registers, rounded up to a power of two.
	f := around(bt.Function{Signature: "irIf_v", Words: 9, Refs: 3, Source: "const.i64.zero i12; const.ref.zero r3; return []"}).Load(t).Functions[0]
	assert.Equal(t, []bytecode.Register{0, 0x8000, 2, 4}, f.Params)
	assert.Equal(t, 14, f.Words)
	assert.Equal(t, 4, f.Refs)
}

// The opcodes of IREE 3.14 have no gaps but the marker of a block.
func TestTheTableOfOpcodesIsComplete(t *testing.T) {
	var want, got []bytecode.Opcode
	for first, last := range map[bytecode.Opcode]bytecode.Opcode{0: 0x78, 0x7a: 0x88, 0xe000: 0xe03e, 0xe100: 0xe140} {
		for o := first; o <= last; o++ {
			want = append(want, o)
		}
	}
	for _, o := range bt.Opcodes() {
		got = append(got, o)
	}
	require.ElementsMatch(t, want, got)
}
