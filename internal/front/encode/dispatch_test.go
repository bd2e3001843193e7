package encode

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// placedBuffer is a driver's buffer of which only the address is used.
type placedBuffer struct{ hal.Buffer }

func (placedBuffer) Address() uint64 { return 0x1000 }

// someArgs returns arguments of all kinds, right and wrong, on memory of d.
func someArgs(t *testing.T, d *core.Device) []Arg {
	t.Helper()
	view := func(owner *core.Device, placement core.Placement) *core.Buffer {
		m := &core.Memory{Placement: placement}
		require.NoError(t, owner.Register(&m.Resource, nil, core.Internal))
		m.Describe(owner, hal.Allocation{Size: 64, Type: hal.HostPinned})
		m.SetBase(placedBuffer{}, 256)
		m.AccessibleBy = 0b101
		return &core.Buffer{Span: m.Whole.Part(8, 40)}
	}
	readOnly, closed := view(d, core.Fixed), view(d, core.Fixed)
	readOnly.ReadOnly = true
	require.NoError(t, closed.Close())

	args := []Arg{{}, NumberArg(2, 7, 0), NumberArg(4, math.MaxUint32, 0), NumberArg(8, math.MaxUint64-1, 0), WordArg(ArgPointer, 9)}
	for _, b := range []*core.Buffer{view(d, core.Fixed), readOnly, closed, view(d, core.Transient), view(new(core.Device), core.Fixed), nil} {
		args = append(args, BufferArg(ArgBuffer, b, 0, 0))
		edges := []int64{math.MinInt64, -1, 0, 1, 39, 40, 41, math.MaxInt64}
		for _, offset := range edges {
			for _, length := range edges {
				args = append(args, BufferArg(ArgRange, b, offset, length))
			}
		}
	}
	return args
}

func TestTheQuickWayPacksAsTheGeneralOneDoes(t *testing.T) {
	d := new(core.Device)
	empty := func() *Builder {
		b := &Builder{Device: d, Accesses: make([]Access, 0, 1)}
		b.Reset()
		b.Command.Data = make([]byte, 16)
		return b
	}
	var params []hal.Param
	for kind := range hal.ParamUntyped + 1 {
		for _, size := range []uint32{2, 4, 8} {
			params = append(params, hal.Param{Kind: kind, Offset: 8, Size: size}, hal.Param{Kind: kind, Size: size, ReadOnly: true, Restrict: true})
		}
	}
	executable := new(core.Executable)
	require.NoError(t, d.Register(&executable.Resource, executable, core.Internal))
	taken := make(map[ArgKind]bool)
	for _, arg := range someArgs(t, d) {
		for _, param := range params {
			quick, general := empty(), empty()
			f := core.NewFunction(executable, nil, hal.FunctionInfo{Params: []hal.Param{param}}, nil)
			if quick.packCommon(noBatch, f.Plan.Fields, []Arg{arg}, 0) == 1 {
				taken[arg.kind()] = true
				_, err := general.packArg(f, 0, &arg, 0)
				require.NoError(t, err)
			}
			require.Equal(t, general, quick, "%+v for %+v", arg, param)
		}
	}
	require.Equal(t, map[ArgKind]bool{ArgNumber: true, ArgBuffer: true, ArgRange: true}, taken)
}
