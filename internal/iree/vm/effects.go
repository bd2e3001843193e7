package vm

import (
	"slices"

	"github.com/gohal/gohal/internal/iree/bytecode"
)

// effects says what a function and its callees may do that matters to other calls.
type effects uint8

const (
	storesGlobal effects = 1 << iota
	// loadsContainer is a load of a global that may hold a list or a buffer.
	loadsContainer
	changesContainer
	// loops is a backward branch, or recursion.
	loops
)

func (e effects) writesGlobals() bool {
	return e&storesGlobal != 0 || e&(loadsContainer|changesContainer) == loadsContainer|changesContainer
}

// findEffects sets the effects of m's functions. Those of its imports are known already.
func (m *module) findEffects() {
	callers := make([][]int, len(m.functions))
	var changed []int
	for i := range m.functions {
		fn := &m.functions[i]
		for pc := range fn.Code {
			in := &fn.Code[pc]
			fn.effects |= m.effectsOf(in)
			if in.Variadic != nil && slices.ContainsFunc(in.Edges, func(e bytecode.Edge) bool { return e.Target <= pc }) {
				fn.effects |= loops
			}
			if in.Op == bytecode.Call {
				callers[in.Immediate] = append(callers[in.Immediate], i)
			}
		}
		changed = append(changed, i)
	}
	m.findRecursion(callers)
	for len(changed) > 0 {
		callee := &m.functions[changed[0]]
		changed = changed[1:]
		for _, i := range callers[callee.index] {
			if caller := &m.functions[i]; callee.effects&^caller.effects != 0 {
				caller.effects |= callee.effects
				changed = append(changed, i)
			}
		}
	}
}

// findRecursion sets aside each function whose callees have all been set aside. Those
// that remain lead into a cycle of calls.
func (m *module) findRecursion(callers [][]int) {
	calls := make([]int, len(callers))
	for _, i := range slices.Concat(callers...) {
		calls[i]++
	}
	var finite []int
	for i, count := range calls {
		if count == 0 {
			finite = append(finite, i)
		}
	}
	for ; len(finite) > 0; finite = finite[1:] {
		for _, i := range callers[finite[0]] {
			if calls[i]--; calls[i] == 0 {
				finite = append(finite, i)
			}
		}
	}
	for i, count := range calls {
		if count > 0 {
			m.functions[i].effects |= loops
		}
	}
}

func (m *module) effectsOf(in *bytecode.Instruction) effects {
	switch in.Op {
	case bytecode.StoreGlobal, bytecode.StoreIndirect, bytecode.StoreGlobalRef, bytecode.StoreIndirectRef:
		return storesGlobal
	case bytecode.LoadGlobalRef, bytecode.LoadIndirectRef:
		if in.Result.IsMove() {
			return storesGlobal
		}
		if t := m.Types[in.Type].Ref; t == "" || t == bytecode.ListType || t == bytecode.BufferType {
			return loadsContainer
		}
	case bytecode.ListGetRef:
		if in.Result.IsMove() {
			return changesContainer
		}
	case bytecode.ListReserve, bytecode.ListResize, bytecode.ListSet, bytecode.ListSetRef,
		bytecode.BufferCopy, bytecode.BufferFill, bytecode.BufferStore:
		return changesContainer
	case bytecode.CallImport:
		if callee := m.imports[in.Immediate].function; callee != nil {
			return callee.effects
		}
	}
	return 0
}
