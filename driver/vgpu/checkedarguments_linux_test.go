package vgpu_test

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/clang"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestANumberOfTheWrongKindIsAFinding(t *testing.T) {
	const hip = `__attribute__((global)) void k(float x, long n, _Float16 h) {}`
	opencl := `#pragma OPENCL EXTENSION cl_khr_fp16 : enable
		kernel void k(float x, long n, short h) {}`
	x, n, h := command.Value(float32(1)), command.Value(int64(1)), command.Value(uint16(1))
	for _, file := range []struct {
		name, kernel, says string
		code               []byte
	}{
		{"OpenCL", "k", "argument 0 (float", testenv.Compile(t, clang.Job{Source: opencl, Target: "gfx942"})},
		{"DWARF", "k", "argument 0 (float x) of k is given an integer", testenv.HIP(t, "gfx942", `extern "C" `+hip, "-g")},
		{"a mangled name", "_Z1kflDF16_", "argument 0 (float) of", testenv.HIP(t, "gfx942", hip)},
		{"no types", "k", "", testenv.HIP(t, "gfx942", `extern "C" `+hip, "-gline-tables-only")},
	} {
		run := func(options string, args ...command.Arg) error {
			r := rig.Open(t, "vgpu?"+options)
			s := r.Stream()
			return errors.Join(s.Dispatch(r.Ctx, loadKernel(r, file.code, file.kernel), rig.OneItem, args...), s.Sync(r.Ctx))
		}
		t.Run(file.name, func(t *testing.T) {
			assert.NoError(t, run("check=on", x, n, h))
			assert.NoError(t, run("check=on", command.Bytes(binary.LittleEndian.AppendUint32(nil, 1)), n, h))
			assert.NoError(t, run("check=on&ignore=argument", command.Value(int32(1)), n, h))
			wrongX, wrongN := run("check=on", command.Value(int32(1)), n, h), run("check=on", x, command.Value(1.0), h)
			if file.says == "" {
				assert.NoError(t, errors.Join(wrongX, wrongN))
				return
			}
			var fault *hal.FaultError
			require.ErrorAs(t, wrongX, &fault)
			assert.Equal(t, hal.CheckArgument, fault.Check)
			assert.Contains(t, fault.Detail, file.says)
			assert.ErrorContains(t, wrongN, "argument 1 (long")
		})
	}
}

func TestAScalarSlotOfTheWrongKindIsAFinding(t *testing.T) {
	r := rig.Open(t, "vgpu?check=on")
	s, x := r.Stream(), command.Buffer(r.Vector(0))
	list := r.Record(func(list *command.Recorder) {
		touch(r, list, "poke", x, 0)
		r.OK(list.Dispatch(r.Ctx, r.Kernel("poke"), rig.Harmful, x, rig.Must(command.Scalar[float64](list))(t)))
	})
	fault := r.Fault(errors.Join(s.ExecuteArgs(r.Ctx, list, command.Value(1.0)), s.Sync(r.Ctx)))
	assert.Equal(t, hal.CheckArgument, fault.Check)
	assert.Equal(t, []hal.CommandRange{only(1, "poke", "")}, fault.Commands)
	assert.ErrorIs(t, r.Dev.Err(), hal.ErrDeviceLost)
}
