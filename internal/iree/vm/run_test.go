package vm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/bytecode"
	bt "github.com/gohal/gohal/internal/iree/bytecode/bytecodetest"
)

// prelude starts every sample. It leaves i20 to i23 at 0 to 3 and i24 at -1, each of 32 bits,
// i30 to i36 at 0 to 3 in 64 bits, and the two segments in r10 and r11.
const prelude = `
	const.i32.zero i20; const.i32 1 i21; const.i32 2 i22; const.i32 3 i23; const.i32 -1 i24
	const.i64.zero i30; const.i64 1:64 i32; const.i64 2:64 i34; const.i64 3:64 i36
	const.ref.rodata 0 r10; const.ref.rodata 1 r11
`

// sample is a function that returns integers, in the module that [hosted] describes.
type sample struct {
	name, results, source string
	want                  []int64
	// notIREE says why IREE's runtime cannot confirm it, if it cannot for another reason than imports.
	notIREE string
}

func sampleModule(results string, code []byte) bt.Module {
	return hosted(
		bt.Function{Name: "f", Signature: "v_" + results, Code: code, Words: 64},
		bt.Function{Signature: "iIrf_fIri", Source: "return [i4 i2 R0 i0]"},
	)
}

func (s sample) module(tb testing.TB) bt.Module {
	tb.Helper()
	return sampleModule(s.results, bt.Assemble(tb, prelude+s.source))
}

func samples() []sample {
	all := slices.Concat(refSamples, controlSamples, containerSamples, hostSamples)
	for i, of := range []string{"i32", "i64", "f32", "f64"} {
		// Both values are ordinary floats too, and differ in both halves.
		letter, a, b := "i", int64(0x40490fdb), int64(-0x3fd207ac)
		if of[1:] == "64" {
			letter, a, b = "I", 0x400921fb54442d18, -0x3ffa40f574eba897
		}
		fill := strings.NewReplacer("$T", of, "$N", fmt.Sprint(5+i), "$A", fmt.Sprint(a, ":", of[1:]), "$B", fmt.Sprint(b, ":", of[1:]))
		for _, s := range typedSamples(a, b) {
			s.name, s.results = s.name+" of "+of, strings.Repeat(letter, len(s.want))
			s.source = fill.Replace("const.$T $A i40; const.$T $B i42;" + s.source)
			if s.name == "switch of i64" {
				s.notIREE = "it keeps only 32 bits of a case"
			}
			all = append(all, s)
		}
	}
	return all
}

// typedSamples are run for each type of number $T, whose index is $N. It has a in i40 and b in i42.
func typedSamples(a, b int64) []sample {
	return []sample{
		{name: "constants", source: "const.$T.zero i42; return [i40 i42]", want: []int64{a, 0}},
		{name: "select", source: "select.$T i24 i40 i42 i0; select.$T i20 i40 i42 i2; return [i0 i2]", want: []int64{a, b}},
		{name: "switch", want: []int64{b, a, a}, source: `
			switch.$T i21 i40 [i40 i42] i0; switch.$T i22 i40 [i42 i42] i2; switch.$T i24 i40 [i42] i4; return [i0 i2 i4]`},
		{name: "globals", want: []int64{0, a, b}, source: `
			const.i32 8 i8; global.load.$T 8 i0; global.store.$T 8 i40; global.store.indirect.$T i20 i42
			global.load.indirect.$T i8 i2; global.load.$T 0 i4; return [i0 i2 i4]`},
		{name: "list", want: []int64{0, a, b}, source: `
			list.alloc $N i20 r0; list.resize r0 i22; list.set.$T r0 i21 i40; list.get.$T r0 i20 i0; list.get.$T r0 i21 i2
			list.alloc 0 i21 r1; list.resize r1 i21; list.set.$T r1 i20 i42; list.get.$T r1 i20 i4; return [i0 i2 i4]`},
		{name: "buffer", want: []int64{0, b, b, a}, source: `
			const.i64 32:64 i0; buffer.alloc i0 i20 r0; buffer.fill.$T r0 i32 i36 i42; buffer.store.$T r0 i36 i40
			buffer.load.$T r0 i30 i0; buffer.load.$T r0 i32 i2; buffer.load.$T r0 i34 i4; buffer.load.$T r0 i36 i6; return [i0 i2 i4 i6]`},
	}
}

var refSamples = []sample{
	{name: "comparing refs", results: "iiiiii", want: []int64{1, 0, 0, 1, 1, 0}, source: `
		const.ref.rodata 0 r0; cmp.eq.ref r0 r10 i0; cmp.eq.ref r0 r11 i1; cmp.ne.ref r0 r10 i2; cmp.ne.ref r0 r11 i3
		cmp.nz.ref r0 i4; const.ref.zero r0; cmp.nz.ref r0 i5; return [i0 i1 i2 i3 i4 i5]`},
	{name: "moves", results: "iiii", want: []int64{1, 0, 1, 0}, source: `
		assign.ref r10 r0; assign.ref R0 r0; assign.ref R0 r1; cast.any.ref R1 1 r2; cmp.eq.ref r2 r10 i0; cmp.nz.ref r1 i1
		discard.refs [r2]; cmp.nz.ref r10 i2; cmp.nz.ref r2 i3; return [i0 i1 i2 i3]`},
	{name: "select of refs", results: "iiii", want: []int64{1, 1, 0, 1}, source: `
		select.ref i21 1 r10 r11 r0; cmp.eq.ref r0 r10 i0; select.ref i20 1 R0 r11 r1; cmp.eq.ref r1 r11 i1; cmp.nz.ref r0 i2
		select.ref i21 1 r10 R1 r1; cmp.eq.ref r1 r10 i3; return [i0 i1 i2 i3]`},
	{name: "switch of refs", results: "ii", want: []int64{1, 1}, source: `
		switch.ref i21 1 r10 [r10 r11] r0; cmp.eq.ref r0 r11 i0; switch.ref i24 1 r10 [r11] r0; cmp.eq.ref r0 r10 i1; return [i0 i1]`},
	{name: "global refs", results: "iiii", want: []int64{1, 1, 0, 0}, source: `
		global.store.ref 1 1 r10; global.load.indirect.ref i21 1 r0; cmp.eq.ref r0 r10 i0
		global.store.indirect.ref i20 1 R0; global.load.ref 0 1 R1; cmp.eq.ref r1 r10 i1; cmp.nz.ref r0 i2
		global.load.ref 0 1 r1; cmp.nz.ref r1 i3; return [i0 i1 i2 i3]`},
}

var controlSamples = []sample{
	{name: "a loop", results: "I", want: []int64{1<<33 + 6}, source: `
		const.i64 0x200000000:64 i0; br ^loop {i0 i2 i1 i3 i23 i4}
		loop: ext.i32.i64.s i4 i6; add.i64 i2 i6 i2; sub.i32 i4 i21 i4; cond_br i4 ^loop {} ^done {i2 i8 i3 i9}
		done: return [i8]`},
	{name: "bits above a 32-bit value do not count", results: "iii", want: []int64{1, 0, 3}, source: `
		const.i32 0x10000 i0; mul.i32 i0 i0 i0; cmp.eq.i32 i0 i20 i1; shr.i32.u i0 i21 i2; switch.i32 i0 i20 [i23] i3
		cond_br i0 ^wrong {} ^right {}; wrong: fail i23 ""; right: return [i1 i2 i3]`},
	{name: "a table of branches", results: "iii", want: []int64{3, 2, 1}, source: `
		br_table i21 ^wrong {} 2:16 ^wrong {} ^a {i23 i0}
		a: br_table i21 ^b {i22 i1} 1:16 ^wrong {}
		b: br_table i24 ^c {i21 i2} 1:16 ^wrong {}
		wrong: fail i23 ""; c: return [i0 i1 i2]`},
	{name: "refs on an edge", results: "iii", want: []int64{0, 1, 1}, source: `
		br ^next {r10 r0 R10 r1}; next: cmp.nz.ref r10 i0; cmp.nz.ref r0 i1; cmp.eq.ref r0 r1 i2; return [i0 i1 i2]`},
	{name: "debugging", results: "iiii", want: []int64{1, 2, 0, 1}, source: `
		trace "t" [i20 R10]; print "p" [r11]; break ^a {i21 i0}; a: cond_break i20 ^b {i22 i1}
		b: cmp.nz.ref r10 i2; cmp.nz.ref r11 i3; return [i0 i1 i2 i3]`},
	{name: "a yield", results: "i", want: []int64{3}, source: "yield ^next {i23 i0}; next: return [i0]", notIREE: "iree-run-module never resumes"},
	{name: "a call", results: "iIiii", want: []int64{3, -1 << 40, 2, 0, 1}, source: `
		const.i64 -0x10000000000:64 i0; call 1 [i22 i0 R10 i23] [i0 i2 r0 i4]
		cmp.nz.ref r10 i5; cmp.nz.ref r0 i6; return [i0 i2 i4 i5 i6]`},
	{name: "a yieldable call", results: "iIi", want: []int64{3, 1, 2}, source: `
		call.yieldable 1 [i22 i32 r10 i23] ^done [i0 i2 r0 i4]; wrong: fail i23 ""; done: return [i0 i2 i4]`},
}

var containerSamples = []sample{
	{name: "sizes of a list", results: "iiii", want: []int64{0, 0, 3, 0}, source: `
		list.alloc 5 i22 r0; list.size r0 i0; list.reserve r0 i23; list.size r0 i1; list.resize r0 i22; list.set.i32 r0 i21 i23
		list.resize r0 i21; list.resize r0 i23; list.size r0 i2; list.get.i32 r0 i21 i3; return [i0 i1 i2 i3]`},
	{name: "a list converts numbers", results: "iIiIi", want: []int64{-0x80, -0x7e80, 0, 0x3ff8 << 48, 0x3fc00000}, source: `
		const.i32 0x18180 i9; list.alloc 3 i21 r0; list.resize r0 i21; list.set.i32 r0 i20 i9; list.get.i32 r0 i20 i0
		list.alloc 4 i21 r1; list.resize r1 i21; list.set.i32 r1 i20 i9; list.get.i64 r1 i20 i2; list.get.f32 r1 i20 i4
		const.f32 0x3fc00000 i9; list.alloc 8 i21 r2; list.resize r2 i21; list.set.f32 r2 i20 i9
		list.get.f64 r2 i20 i6; list.get.f32 r2 i20 i8; return [i0 i2 i4 i6 i8]`},
	{name: "a list of anything", results: "iiiii", want: []int64{1, 0, 0, 0, 3}, source: `
		list.alloc 0 i20 r0; list.resize r0 i22; list.set.i32 r0 i20 i22; list.set.ref r0 i20 r10
		list.get.ref r0 i20 1 r1; cmp.eq.ref r1 r10 i0; list.get.ref r0 i20 2 r1; cmp.nz.ref r1 i1
		list.get.ref r0 i21 1 r1; cmp.nz.ref r1 i2; list.get.ref r0 i20 1 R1; list.get.ref r0 i20 1 r1; cmp.nz.ref r1 i3
		list.set.ref r0 i21 R11; list.set.i32 r0 i21 i23; list.get.i32 r0 i21 i4; return [i0 i1 i2 i3 i4]`},
	{name: "narrow loads", results: "iiiiI", want: []int64{0x8f, -0x71, 0x8f0e, -0x70f2, 16}, source: `
		const.i64 15:64 i8; buffer.load.i8.u r10 i8 i0; buffer.load.i8.s r10 i8 i1; const.i64 7:64 i8
		buffer.load.i16.u r10 i8 i2; buffer.load.i16.s r10 i8 i3; buffer.length r10 i4; return [i0 i1 i2 i3 i4]`},
	{name: "narrow stores", results: "II", want: []int64{0x0706567878787800, 0x5678567856780978}, source: `
		const.i64 16:64 i8; buffer.clone r10 i30 i8 i20 r0; const.i32 0x12345678 i4; buffer.fill.i8 r0 i32 i36 i4
		buffer.store.i16 r0 i34 i4; const.i64 8:64 i8; buffer.store.i8 r0 i8 i4; buffer.fill.i8 r0 i30 i30 i4
		const.i64 5:64 i8; buffer.fill.i16 r0 i8 i36 i4; buffer.load.i64 r0 i30 i0; buffer.load.i64 r0 i32 i2; return [i0 i2]`},
	{name: "a buffer outlives its first register", results: "I", want: []int64{3}, source: `
		buffer.alloc i36 i20 r0; assign.ref r0 r1; discard.refs [r0]; buffer.length r1 i0; return [i0]`},
	{name: "copying and comparing", results: "iii", want: []int64{0x03020002, 1, 0}, source: `
		const.i64 4:64 i8; buffer.clone r10 i34 i8 i20 r0; buffer.copy r10 i30 r0 i32 i32; buffer.copy r10 i34 r0 i34 i34
		buffer.load.i32 r0 i30 i0; buffer.compare r0 i34 r10 i34 i34 i1; buffer.compare r0 i30 r10 i34 i34 i2; return [i0 i1 i2]`},
	// These are test vectors of SipHash-2-4's authors.
	{name: "hashes", results: "II", want: []int64{0x726fdb47dd0e0e31, 0xa129ca6149be45e5 - 1<<64}, source: `
		buffer.hash r10 i36 i30 i0; const.i64 15:64 i8; buffer.hash r10 i30 i8 i2; return [i0 i2]`},
}

var hostSamples = []sample{
	{name: "tuples", results: "IiIi", want: []int64{1 + 2 + 3 - 1 + 3 + 1, 1, 5, 0}, source: `
		call.variadic @2 [-1 2 2 -1] [i21 r10 i34 r0 i36 i24 i23 i32] [i0 i2]
		call.variadic.yieldable @2 [-1 0 0 -1] [i22 i36] ^done [i4 i6]; done: return [i0 i2 i4 i6]`},
	{name: "results that replace arguments", results: "IiIii", want: []int64{3, 2, 1, -1, 1}, source: `
		call @0 [] [r0]; call @3 [i24 i32 i22 i36 R0] [r0 i32 i24 i36 i22]; cmp.nz.ref r0 i0; return [i32 i24 i36 i22 i0]`},
	{name: "a move ends after the call", results: "ii", want: []int64{1, 0}, source: `
		call @0 [] [r0]; call.variadic @2 [-1 1 0 -1] [i20 R0 i30 i30] [i2 i0]; call @1 [] [i1]; return [i0 i1]`},
	{name: "who holds references", results: "iiii", want: []int64{4, 3, 2, 1}, source: `
		call @0 [] [r0]; list.alloc 9 i20 r1; list.resize r1 i22; list.set.ref r1 i20 r0; list.set.ref r1 i21 r0
		global.store.ref 0 9 r0; call @1 [] [i0]; list.resize r1 i21; call @1 [] [i1]
		list.alloc 2 i21 r2; list.resize r2 i21; list.set.ref r2 i20 R1; discard.refs [r2]; call @1 [] [i2]
		trace "" [R0]; call @1 [] [i3]; return [i0 i1 i2 i3]`},
	{name: "optional imports", results: "ii", want: []int64{1, 0}, source: "import.resolved @0 i0; import.resolved @6 i1; return [i0 i1]"},
}

// failures gives the error that each piece of code ends in.
var failures = []struct {
	source   string
	sentinel error
	says     string
}{
	{`fail i23 "no"; next:`, hal.ErrInvalidArgument, "invalid argument: no"},
	{`fail i20 ""; next:`, hal.ErrState, "status 0"},
	{"div.i32.s i21 i20 i0", hal.ErrInvalidArgument, "divides by zero"},
	{"const.i32 0x10000 i0; mul.i32 i0 i0 i0; rem.i32.u i21 i0 i0", hal.ErrInvalidArgument, "divides by zero"},
	{"div.i64.u i32 i30 i0", hal.ErrInvalidArgument, "divides by zero"},
	{"rem.i64.s i32 i30 i0", hal.ErrInvalidArgument, "divides by zero"},
	{"call @4 [R9] [r0]", errHost, "host.refuse: the host refuses"},
	{"call @6 [] []", hal.ErrNotFound, "optional import host.absent"},
	{"call 0 [] []", hal.ErrOutOfRange, "nest more than 1024 deep"},
	{"cast.any.ref R9 1 r0", hal.ErrInvalidArgument, "expected a vm.buffer, found a host.object"},
	{"select.ref i21 5 R9 r10 r0", hal.ErrInvalidArgument, "expected a number, found a host.object"},
	{"switch.ref i20 2 r0 [R9] r0", hal.ErrInvalidArgument, "expected a vm.list"},
	{"global.store.ref 0 1 R9", hal.ErrInvalidArgument, "expected a vm.buffer"},
	{"global.store.ref 0 9 r9; global.load.ref 0 1 r0", hal.ErrInvalidArgument, "expected a vm.buffer"},
	{"global.load.indirect.ref i22 1 r0", hal.ErrOutOfRange, "global ref 2 of 2"},
	{"global.store.indirect.ref i24 9 R9", hal.ErrOutOfRange, "global ref 4294967295 of 2"},
	{"const.i32 9 i0; global.load.indirect.i64 i0 i0", hal.ErrOutOfRange, "offset 9 ends beyond the module's 16 bytes"},
	{"global.store.indirect.f32 i24 i0", hal.ErrOutOfRange, "offset 4294967295"},
	{"list.size r0 i0", hal.ErrInvalidArgument, "expected a vm.list, found null"},
	{"list.alloc 0 i24 r0", hal.ErrOutOfMemory, "at most 1073741824"},
	{"list.alloc 0 i20 r0; list.resize r0 i24", hal.ErrOutOfMemory, "lists and buffers"},
	{"list.alloc 0 i23 r0; list.get.i32 r0 i20 i0", hal.ErrOutOfRange, "index 0 of a list of 0"},
	{"list.alloc 0 i20 r0; list.resize r0 i21; list.set.ref r0 i24 R9", hal.ErrOutOfRange, "index -1 of a list of 1"},
	{"list.alloc 0 i20 r0; list.resize r0 i21; list.get.i32 r0 i20 i0", hal.ErrInvalidArgument, "is no number"},
	{"list.alloc 5 i20 r0; list.resize r0 i21; list.get.ref r0 i20 1 r1", hal.ErrInvalidArgument, "is no ref"},
	{"list.alloc 5 i20 r0; list.resize r0 i21; list.set.ref r0 i20 r1", hal.ErrInvalidArgument, "cannot hold a ref"},
	{"list.alloc 1 i20 r0; list.resize r0 i21; list.set.i32 r0 i20 i0", hal.ErrInvalidArgument, "cannot hold a number"},
	{"list.alloc 1 i20 r0; list.resize r0 i21; list.set.ref r0 i20 R9", hal.ErrInvalidArgument, "expected a vm.buffer"},
	{"buffer.length r9 i0", hal.ErrInvalidArgument, "expected a vm.buffer, found a host.object"},
	{"buffer.hash r0 i30 i30 i0", hal.ErrInvalidArgument, "expected a vm.buffer, found null"},
	{"const.i64 -1:64 i0; buffer.alloc i0 i20 r0", hal.ErrOutOfMemory, "lists and buffers"},
	{"buffer.load.i64 r10 i34 i0", hal.ErrOutOfRange, "1 elements of 8 bytes from index 2 end beyond a buffer of 16 bytes"},
	{"buffer.load.i32 r11 i32 i0", hal.ErrOutOfRange, "a buffer of 5 bytes"},
	{"const.i64 0x2000000000000000:64 i0; buffer.load.i64 r10 i0 i0", hal.ErrOutOfRange, "end beyond"},
	{"const.i64 -1:64 i0; buffer.clone r10 i32 i0 i20 r0", hal.ErrOutOfRange, "-1 elements"},
	{"buffer.compare r11 i36 r10 i30 i36 i0", hal.ErrOutOfRange, "a buffer of 5 bytes"},
	{"buffer.alloc i34 i20 r0; buffer.copy r10 i30 r0 i30 i36", hal.ErrOutOfRange, "a buffer of 2 bytes"},
	{"buffer.store.i8 r10 i30 i20", hal.ErrReadOnly, "constants"},
	{"buffer.fill.i8 r10 i30 i32 i20", hal.ErrReadOnly, "constants"},
	{"buffer.copy r11 i30 r10 i30 i32", hal.ErrReadOnly, "constants"},
}

// failing returns a sample that holds an object in r9 and runs source.
func failing(source string) sample { return sample{source: "call @0 [] [r9];" + source + " return []"} }

func TestSamples(t *testing.T) {
	for _, s := range samples() {
		t.Run(s.name, func(t *testing.T) {
			assert.Equal(t, s.want, numbers(t, new(host).link(t, s.module(t).Load(t)), "f"))
		})
	}
}

func TestSamplesAgreeWithIREE(t *testing.T) {
	// One process runs them all, as the callees of one function. That clears the global that they read first.
	all := hosted(bt.Function{Name: "f", Words: 1024}, sampleModule("", nil).Functions[1])
	all.Imports, all.Types = nil, all.Types[:len(all.Types)-1]
	var want []int64
	var source, letters, returned string
	for _, s := range samples() {
		if s.notIREE != "" || strings.Contains(s.source, "@") {
			continue
		}
		var registers string
		for i := range s.want {
			registers += fmt.Sprintf(" i%d", 2+2*(len(want)+i))
		}
		source += fmt.Sprintf("global.store.i64 8 i0; call %d [] [%s];", len(all.Functions), registers)
		all.Functions = append(all.Functions, bt.Function{Signature: "v_" + s.results, Source: prelude + s.source, Words: 64})
		want, letters, returned = append(want, s.want...), letters+s.results, returned+registers
	}
	all.Functions[0].Signature, all.Functions[0].Source = "v_"+letters, "const.i64.zero i0;"+source+"return ["+returned+"]"
	assert.Equal(t, want, numbersOfIREE(t, all))
}

func TestAFailureNamesItsCauseAndReleasesAll(t *testing.T) {
	for _, tc := range failures {
		t.Run(tc.source, func(t *testing.T) {
			_, err := call(t.Context(), new(host).link(t, failing(tc.source).module(t).Load(t)), "f")
			assert.ErrorIs(t, err, tc.sentinel)
			assert.ErrorContains(t, err, tc.says)
			assert.ErrorContains(t, err, "\n\tat m.f+0x")
		})
	}
}

func TestEveryOpcodeIsExecuted(t *testing.T) {
	untried := bt.Opcodes()
	for _, tr := range sampledTrials() { // these run in a straight line
		delete(untried, tr.mnemonic)
	}
	// An instruction is executed if a failure that takes its place is.
	trap := bytecode.Instruction{Op: bytecode.Fail, Variadic: &bytecode.Variadic{Message: "trap"}}
	for _, s := range append(samples(), failing(failures[0].source)) {
		m := s.module(t).Load(t)
		in, f := new(host).link(t, m), m.Functions[0]
		for pc, original := range f.Code {
			f.Code[pc] = trap
			_, err := call(t.Context(), in, "f")
			if failure, ok := errors.AsType[*Failure](err); ok && failure.Message == trap.Message {
				delete(untried, f.Origins[pc].Opcode.Mnemonic())
			}
			f.Code[pc] = original
		}
	}
	assert.Empty(t, slices.Sorted(maps.Keys(untried)))
}

// FuzzRun runs whatever code the verifier accepts.
func FuzzRun(f *testing.F) {
	for _, s := range samples() {
		f.Add(s.results, s.module(f).Functions[0].Code)
	}
	for _, tc := range failures {
		f.Add("", failing(tc.source).module(f).Functions[0].Code)
	}
	for _, n := range numerics() {
		f.Add("", bt.Assemble(f, n.mnemonic+strings.Repeat(" i0", len(n.operands)+1)+" return []"))
	}
	f.Fuzz(func(t *testing.T, results string, code []byte) {
		m, err := bytecode.Load(input.Bytes(sampleModule(results, code).Bytes(t)))
		if err != nil {
			return
		}
		h := new(host)
		in, err := Link(t.Context(), h.modules(), m)
		require.NoError(t, err)
		in.heap.limit = 1 << 20
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Millisecond)
		defer cancel()
		values, _ := call(ctx, in, "f")
		for _, v := range values {
			release(v.Ref)
		}
		require.NoError(t, in.Close(t.Context()))
		require.False(t, h.misused.Load())
		isListSet := func(in bytecode.Instruction) bool { return in.Op == bytecode.ListSetRef }
		if mayHaveCycle := slices.ContainsFunc(m.Functions[0].Code, isListSet); !mayHaveCycle || in.heap.used.Load() == 0 {
			h.assertReleased(t)
			require.Zero(t, in.heap.used.Load())
		}
	})
}
