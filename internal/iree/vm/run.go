package vm

import (
	"math/bits"

	"github.com/gohal/gohal/internal/iree/bytecode"
)

// run interprets fn in the frame f, and returns the registers that hold its results.
func (t *thread) run(fn *function, f *frame) ([]bytecode.Register, error) {
	m, code, w := fn.module, fn.Code, f.words
	for pc := 0; ; pc++ {
		in := &code[pc]
		x, y := in.Operands[0], in.Operands[1]
		var err error
		switch in.Op {
		case bytecode.Const:
			w[in.Result] = in.Immediate
		case bytecode.Select:
			if f.isTrue(x) {
				w[in.Result] = w[y]
			} else {
				w[in.Result] = w[in.Operands[2]]
			}
		case bytecode.Switch:
			w[in.Result] = w[f.switchCase(in)]

		case bytecode.NullRef:
			f.setRef(in.Result, nil)
		case bytecode.Rodata:
			f.setRef(in.Result, &m.rodata[in.Immediate])
		case bytecode.AssignRef:
			f.setRef(in.Result, f.takeRef(x))
		case bytecode.CastRef:
			err = f.cast(in.Result, x, m.Types[in.Type])
		case bytecode.SelectRef:
			err = f.selectRef(in, m.Types[in.Type])
		case bytecode.SwitchRef:
			err = f.cast(in.Result, f.switchCase(in), m.Types[in.Type])
		case bytecode.EqualRef:
			w[in.Result] = truth(f.ref(x) == f.ref(y))
		case bytecode.NotEqualRef:
			w[in.Result] = truth(f.ref(x) != f.ref(y))
		case bytecode.NonNull:
			w[in.Result] = truth(f.ref(x) != nil)
		case bytecode.Discard:
			f.discard(in.Dead)

		case bytecode.LoadGlobal:
			w[in.Result] = load(m.globalBytes[in.Immediate:], in.Scalar)
		case bytecode.StoreGlobal:
			store(m.globalBytes[in.Immediate:], in.Scalar, w[x])
		case bytecode.LoadIndirect:
			w[in.Result], err = m.loadIndirect(f.index(x), in.Scalar)
		case bytecode.StoreIndirect:
			err = m.storeIndirect(f.index(x), in.Scalar, w[y])
		case bytecode.LoadGlobalRef:
			err = m.loadRef(in.Immediate, m.Types[in.Type], f, in.Result)
		case bytecode.StoreGlobalRef:
			err = m.storeRef(in.Immediate, m.Types[in.Type], f, x)
		case bytecode.LoadIndirectRef:
			err = m.loadRef(f.index(x), m.Types[in.Type], f, in.Result)
		case bytecode.StoreIndirectRef:
			err = m.storeRef(f.index(x), m.Types[in.Type], f, y)

		case bytecode.Branch, bytecode.CondBranch, bytecode.BranchTable:
			edge := f.edge(in)
			if edge.Target <= pc {
				if err = t.call.ctx.Err(); err != nil {
					break
				}
			}
			for _, c := range edge.Copies {
				f.assign(c.To, f, c.From)
			}
			pc = edge.Target - 1
		case bytecode.Return:
			return in.Args, nil
		case bytecode.Fail:
			err = &Failure{Code: int32(w[x]), Message: in.Message}
		case bytecode.Call:
			err = t.invoke(&m.functions[in.Immediate], f, in)
		case bytecode.CallImport:
			err = t.invokeImport(&m.imports[in.Immediate], f, in)
		case bytecode.ImportResolved:
			w[in.Result] = truth(m.imports[in.Immediate].isResolved())

		case bytecode.Add:
			w[in.Result] = w[x] + w[y]
		case bytecode.Sub:
			w[in.Result] = w[x] - w[y]
		case bytecode.Mul:
			w[in.Result] = w[x] * w[y]
		case bytecode.MulAdd:
			w[in.Result] = w[x]*w[y] + w[in.Operands[2]]
		case bytecode.DivS, bytecode.DivU, bytecode.RemS, bytecode.RemU:
			w[in.Result], err = divide(f, in)
		case bytecode.Abs:
			w[in.Result] = uint64(max(f.signed(in, 0), -f.signed(in, 0)))
		case bytecode.MinS:
			w[in.Result] = uint64(min(f.signed(in, 0), f.signed(in, 1)))
		case bytecode.MinU:
			w[in.Result] = min(f.unsigned(in, 0), f.unsigned(in, 1))
		case bytecode.MaxS:
			w[in.Result] = uint64(max(f.signed(in, 0), f.signed(in, 1)))
		case bytecode.MaxU:
			w[in.Result] = max(f.unsigned(in, 0), f.unsigned(in, 1))
		case bytecode.Not:
			w[in.Result] = ^w[x]
		case bytecode.And:
			w[in.Result] = w[x] & w[y]
		case bytecode.Or:
			w[in.Result] = w[x] | w[y]
		case bytecode.Xor:
			w[in.Result] = w[x] ^ w[y]
		case bytecode.LeadingZeros:
			w[in.Result] = uint64(8*in.Scalar.Size() - bits.Len64(f.unsigned(in, 0)))
		case bytecode.ShiftLeft:
			w[in.Result] = w[x] << shiftCount(w[y], in.Scalar)
		case bytecode.ShiftRightS:
			w[in.Result] = uint64(f.signed(in, 0) >> shiftCount(w[y], in.Scalar))
		case bytecode.ShiftRightU:
			w[in.Result] = f.unsigned(in, 0) >> shiftCount(w[y], in.Scalar)
		case bytecode.SignExtend:
			w[in.Result] = uint64(f.signed(in, 0))
		case bytecode.ZeroExtend:
			w[in.Result] = f.unsigned(in, 0)
		case bytecode.Equal:
			w[in.Result] = truth(f.unsigned(in, 0) == f.unsigned(in, 1))
		case bytecode.NotEqual:
			w[in.Result] = truth(f.unsigned(in, 0) != f.unsigned(in, 1))
		case bytecode.LessS:
			w[in.Result] = truth(f.signed(in, 0) < f.signed(in, 1))
		case bytecode.LessU:
			w[in.Result] = truth(f.unsigned(in, 0) < f.unsigned(in, 1))
		case bytecode.NonZero:
			w[in.Result] = truth(f.unsigned(in, 0) != 0)

		case bytecode.ListAlloc:
			err = m.allocList(f, in)
		case bytecode.ListReserve, bytecode.ListSize, bytecode.ListResize,
			bytecode.ListGet, bytecode.ListSet, bytecode.ListGetRef, bytecode.ListSetRef:
			err = m.runList(t.call.ctx, f, in)
		case bytecode.BufferLength, bytecode.BufferLoadS, bytecode.BufferLoadU, bytecode.BufferStore:
			err = accessBuffer(f, in)
		case bytecode.BufferAlloc, bytecode.BufferClone, bytecode.BufferCopy,
			bytecode.BufferCompare, bytecode.BufferHash, bytecode.BufferFill:
			err = m.runBulk(t.call.ctx, f, in)
		default:
			w[in.Result] = runFloat(f, in)
		}
		if err != nil {
			t.unwind(fn, pc)
			return nil, err
		}
	}
}
