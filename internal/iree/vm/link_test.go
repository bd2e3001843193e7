package vm

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/bytecode"
	bt "github.com/gohal/gohal/internal/iree/bytecode/bytecodetest"
)

// counter is a module "lib" whose export "next" counts its calls in steps.
func counter(tb testing.TB, step int) *bytecode.Module {
	tb.Helper()
	return bt.Module{Name: "lib", Version: 2, GlobalBytes: 4, Functions: []bt.Function{{
		Name: "next", Signature: "v_i",
		Source: fmt.Sprintf("global.load.i32 0 i0; const.i32 %d i1; add.i32 i0 i1 i0; global.store.i32 0 i0; return [i0]", step),
	}}}.Load(tb)
}

func TestLinkNamesWhatIsMissing(t *testing.T) {
	needs := func(name string, version uint32, optional bool) bt.Module {
		return bt.Module{Dependencies: []bytecode.Dependency{{Name: name, MinVersion: version, Optional: optional}}}
	}
	imports := func(name, signature string) bt.Module {
		return bt.Module{Imports: []bt.Import{{Name: name, Signature: signature}}}
	}
	older := imports("host.new", "i_r")
	older.Dependencies = needs("host", 2, false).Dependencies
	for _, tc := range []struct {
		module   bt.Module
		sentinel error
		says     string
	}{
		{needs("other", 0, false), hal.ErrNotFound, "linking module m: not found: it needs the module other"},
		{needs("host", 4, false), hal.ErrIncompatible, "version 4 of the module host, which has version 3; compile it with IREE"},
		{needs("lib", 3, true), hal.ErrIncompatible, "version 3 of the module lib, which has version 2"},
		{imports("other.f", "v_v"), hal.ErrNotFound, "needs the module other, for other.f"},
		{imports("m.f", "v_v"), hal.ErrNotFound, "needs the module m"},
		{imports("host.channel.create", "v_v"), hal.ErrUnsupported, "imports host.channel.create"},
		{imports("lib.previous", "v_i"), hal.ErrNotFound, "lib.previous, which that module does not export"},
		{imports("host.new", "i_r"), hal.ErrIncompatible, "host.new with the signature 0i_r, but that has 0v_r"},
		{older, hal.ErrIncompatible, "it is for version 2 of host, which is at version 3; compile it with IREE"},
		{imports("lib.next", "v_I"), hal.ErrIncompatible, "lib.next with the signature 0v_I, but that has 0v_i"},
		{bt.Module{Types: []string{"!host.channel"}}, hal.ErrUnsupported, "the type host.channel"},
		{bt.Module{Functions: []bt.Function{{Name: "__init", Signature: "r_v", Source: "return []"}}}, hal.ErrMalformed, "__init has the signature 0r_v"},
	} {
		_, err := Link(t.Context(), new(host).modules(), counter(t, 1), tc.module.Load(t))
		assert.ErrorIs(t, err, tc.sentinel, tc.says)
		assert.ErrorContains(t, err, tc.says)
	}
	new(host).link(t, needs("host", 3, false).Load(t), needs("other", 9, true).Load(t))
}

func TestAModuleCallsTheLatestOfAName(t *testing.T) {
	user := bt.Module{
		Imports:   []bt.Import{{Name: "lib.next", Signature: "v_i"}},
		Functions: []bt.Function{{Name: "f", Signature: "v_i", Source: "call @0 [] [i0]; return [i0]"}},
	}.Load(t)
	tens := counter(t, 10)
	in := new(host).link(t, counter(t, 1), tens, bt.Module{Name: "lib"}.Load(t), user)
	assert.Equal(t, []int64{10}, numbers(t, in, "f"))
	assert.Equal(t, []int64{20}, numbers(t, in, "next"))
	assert.Equal(t, []int64{10}, numbers(t, new(host).link(t, tens, user), "f"), "instances share no globals")

	var names []string
	for _, f := range in.Functions() {
		names = append(names, f.Module.Name+"."+f.Name)
	}
	assert.Equal(t, []string{"lib.next", "lib.next", "m.f"}, names)
}

// lifetime is a module whose __init keeps an object in a global. That and __deinit both signal.
func lifetime(tb testing.TB) *bytecode.Module {
	tb.Helper()
	return hosted(
		bt.Function{Name: "__init", Source: "call @0 [] [r0]; global.store.ref 0 9 R0; call @5 [] []; return []"},
		bt.Function{Name: "__deinit", Source: "call @5 [] []; return []"},
		bt.Function{Name: "f", Source: "return []"},
	).Load(tb)
}

func TestInitAndDeinitNest(t *testing.T) {
	for failAt, want := range map[int][]int64{-1: {1, 2, 2, 1}, 1: {1}, 2: {1, 2, 1}, 3: {1, 2, 2, 1}} {
		h := new(host)
		var references []int64
		h.onSignal = func(*Call) error {
			if references = append(references, h.references.Load()); len(references) == failAt {
				return errHost
			}
			return nil
		}
		in, err := Link(t.Context(), h.modules(), lifetime(t), lifetime(t))
		if err == nil {
			assert.Len(t, in.Functions(), 2)
			err = in.Close(t.Context())
			assert.NoError(t, in.Close(t.Context()))
			_, callErr := call(t.Context(), in, "f")
			assert.ErrorIs(t, callErr, hal.ErrClosed)
		}
		if failAt > 0 {
			assert.ErrorIs(t, err, errHost)
		} else {
			assert.NoError(t, err)
		}
		assert.Equal(t, want, references, "when signal %d fails", failAt)
		h.assertReleased(t)
	}
}

func TestHostFunctionsGetTheVeryContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got []context.Context
	h := &host{onSignal: func(c *Call) error { got = append(got, c.Context()); return nil }}
	in, err := Link(ctx, h.modules(), lifetime(t))
	require.NoError(t, err)
	require.NoError(t, in.Close(t.Context()))
	require.Len(t, got, 2)
	assert.Same(t, ctx, got[0])
	assert.Same(t, t.Context(), got[1])
}

func TestWritesGlobals(t *testing.T) {
	const change = "list.resize r0 i0;"
	for source, want := range map[string]bool{
		"global.load.i32 0 i0; global.load.ref 0 2 r0; list.size r0 i0;": false,
		"global.load.ref 0 9 r1; list.alloc 0 i0 r0;" + change:           false,
		"call 0 [] []; call @0 [] [r0];":                                 false,
		"global.store.f32 0 i0;":                                         true,
		"global.store.indirect.i64 i0 i0;":                               true,
		"global.store.ref 0 0 r0;":                                       true,
		"global.store.indirect.ref i0 0 r0;":                             true,
		"global.load.ref 0 9 R0;":                                        true,
		"global.load.ref 0 2 r0;" + change:                               true,
		"global.load.ref 0 0 r0; list.get.ref r0 i0 0 R1;":               true,
		"global.load.indirect.ref i0 1 r0; buffer.store.i8 r0 i0 i0;":    true,
		"call @7 [] [i0];":                                               true,
	} {
		// The source runs at the end of a chain of calls, which are not in the functions' order.
		m := hosted(
			bt.Function{Name: "f", Source: "call 1 [] []; return []"},
			bt.Function{Source: "call 2 [] []; return []"},
			bt.Function{Source: source + "return []"},
			bt.Function{Name: "unrelated", Source: "return []"},
		)
		m.Imports = append(m.Imports[:7:7], bt.Import{Name: "lib.next", Signature: "v_i"})
		functions := new(host).link(t, counter(t, 1), m.Load(t)).Functions()
		assert.Equal(t, want, functions[1].WritesGlobals, source)
		assert.False(t, functions[2].WritesGlobals, source)
	}
}

func TestLoops(t *testing.T) {
	for source, want := range map[string]bool{
		"cond_br i0 ^one {} ^two {}; one: br ^two {}; two:":      false,
		"call 2 [] []; call 2 [] [];":                            false,
		"br ^one {}; one: cond_br i0 ^one {} ^two {}; two:":      true,
		"br ^one {}; one: br ^two {}; two: br ^one {}; unended:": true,
		"call 1 [] [];": true,
		"call 0 [] [];": true,
	} {
		m := hosted(
			bt.Function{Name: "f", Source: "call 1 [] []; call 2 [] []; return []"},
			bt.Function{Source: source + " return []"},
			bt.Function{Name: "leaf", Source: "return []"},
		)
		functions := new(host).link(t, m.Load(t)).Functions()
		assert.Equal(t, want, functions[0].Loops, source)
		assert.False(t, functions[1].Loops, source)
	}
}
