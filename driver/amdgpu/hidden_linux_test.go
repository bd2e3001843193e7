package amdgpu_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// paint marks the bytes that the driver has not written.
const paint = 0xa5

// paintingRuntime paints the memory for kernel arguments before the driver gets it.
type paintingRuntime struct {
	hsa.Runtime
	painted [][]byte
}

func (r *paintingRuntime) Allocate(request hsa.Request) (hsa.Memory, error) {
	memory, err := r.Runtime.Allocate(request)
	if err == nil && request.Pool == hsa.CoarseHost {
		copy(memory.Bytes(), bytes.Repeat([]byte{paint}, len(memory.Bytes())))
		r.painted = append(r.painted, memory.Bytes())
	}
	return memory, err
}

// The kernel declares three hidden fields from byte 201 on, in 216 bytes. A whole hidden block takes 256.
func TestAPartialHiddenBlockIsWrittenOnlyWhereItIsDeclared(t *testing.T) {
	const kernargBytes, groups, groupSize, dimensions = 216, 0x103, 5, 2
	for _, form := range []string{"direct", "recorded"} {
		t.Run(form, func(t *testing.T) {
			painter := new(paintingRuntime)
			driver := driverOn(newMachine(t, gpusOf("gfx942")), func(r hsa.Runtime) hsa.Runtime {
				painter.Runtime = r
				return painter
			})
			r := rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), driver, nativeURI))(t)))
			program := rig.Must(r.Dev.Load(r.Ctx, executable.Bytes(codeobjecttest.PartialHidden(t, "gfx942"))))(t)
			s, out := r.Stream(), r.Allocate(kernargBytes, buffer.Params{})
			dispatch := func(e command.Encoder) {
				r.OK(e.Dispatch(r.Ctx, rig.Must(program.Function("echo"))(t), command.Groups(groups, 1).Size(groupSize), command.Buffer(out)))
			}
			if form == "direct" {
				dispatch(s)
			} else {
				r.OK(s.Execute(r.Ctx, r.Record(func(list *command.Recorder) { dispatch(list) })))
			}
			r.OK(s.Sync(r.Ctx))

			want := make([]byte, kernargBytes)
			binary.LittleEndian.PutUint64(want, rig.Must(out.Address())(t))
			binary.LittleEndian.PutUint32(want[201:], groups)
			binary.LittleEndian.PutUint16(want[205:], groupSize)
			binary.LittleEndian.PutUint16(want[207:], dimensions)
			require.NotEmpty(t, painter.painted)
			used := painter.painted[len(painter.painted)-1]
			assert.Equal(t, want, used[:kernargBytes])
			past := slices.IndexFunc(used[kernargBytes:], func(b byte) bool { return b != paint })
			assert.Equal(t, -1, past, "a byte was written this far past the arguments")
		})
	}
}
