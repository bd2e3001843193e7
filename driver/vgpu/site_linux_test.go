package vgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// loadKernel returns a kernel of a code object.
func loadKernel(r *rig.Rig, code []byte, name string) *executable.Function {
	r.Helper()
	return rig.Must(rig.Must(r.Dev.Load(r.Ctx, executable.Bytes(code)))(r).Function(name))(r)
}

const nestedCalls = `#line 1 "/src/nest.hip"
#define DEVICE __attribute__((device))
DEVICE inline void store(int *p, int i) { p[i] = 1; }
DEVICE __attribute__((noinline)) void called(int *p, int i) { store(p, i); }
DEVICE inline void twice(int *p, int i) {
  called(p, 0);
  called(p, i);
}
extern "C" __attribute__((global)) void outer(int *p, int i) { twice(p, i); }`

func TestFaultsGiveTheSource(t *testing.T) {
	at := func(function string, line, column int) hal.SourceFrame {
		return hal.SourceFrame{Function: function, File: "/src/nest.hip", Line: line, Column: column}
	}
	stack := []hal.SourceFrame{at("store", 2, 48), at("called", 3, 63), at("twice", 6, 3), at("outer", 8, 64)}
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		for _, c := range []struct {
			flags []string
			want  []hal.SourceFrame
		}{
			{[]string{"-g"}, stack},
			{[]string{"-gline-tables-only", "--gpu-bundle-output"}, stack},
			{[]string{"-g", "-mllvm", "-amdgpu-kernarg-preload-count=2"}, stack}, // Waves start 256 bytes past the entry.
			{nil, []hal.SourceFrame{{Function: "called"}, {Function: "outer"}}},
		} {
			r := rig.Open(t, p.URI("check=on"))
			s, outer := r.Stream(), loadKernel(r, testenv.HIP(t, p.Target, nestedCalls, c.flags...), "outer")
			r.OK(s.Dispatch(r.Ctx, outer, rig.OneItem, command.Buffer(r.Allocate(4, buffer.Params{})), command.Value(int32(1))))
			fault := finding(r, s, "out of bounds")
			require.NotNil(t, fault.Site)
			assert.Equal(t, c.want, fault.Site.Frames, "%v", c.flags)
		}
	})
}
