package vgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// saxpy has code for every chip.
var saxpy = executable.File("../../examples/saxpy/saxpy.hipfb")

func TestEveryChipWithAnISARunsAKernel(t *testing.T) {
	for _, c := range chip.All() {
		if c.ISA == nil {
			continue
		}
		platforms := []rig.Platform{{Runtime: "native", Target: c.Name}}
		if testenv.Full() {
			platforms = append(platforms, rig.Platform{Runtime: testenv.ROCr7, Target: c.Name})
		}
		rig.On(t, platforms, func(t *testing.T, p rig.Platform) {
			ctx, dev := t.Context(), devicetest.Open(t, p.URI(""))
			exe, s := rig.Must(dev.Load(ctx, saxpy))(t), rig.Must(dev.NewStream())(t)
			x, y := rig.Must(device.Upload(ctx, dev, []float32{1, 2, 3, 4}))(t), rig.Must(device.Upload(ctx, dev, make([]float32, 4)))(t)
			require.NoError(t, s.Fill(ctx, y, command.Repeat(float32(10))))
			require.NoError(t, s.Dispatch(ctx, rig.Must(exe.Function("saxpy"))(t), command.Groups(2).Size(2),
				command.Value(float32(2)), command.Buffer(x), command.Buffer(y)))
			got := make([]float32, 4)
			require.NoError(t, device.Read(ctx, s, y, got))
			assert.Equal(t, []float32{12, 14, 16, 18}, got)
			closeAll(t, x, y, s, exe)
		})
	}
}

func closeAll(t *testing.T, all ...interface{ Close() error }) {
	t.Helper()
	for _, c := range all {
		assert.NoError(t, c.Close())
	}
}

func TestAChipWithoutAnISAIsUnsupportedAndNotLost(t *testing.T) {
	platforms := []rig.Platform{
		{Runtime: "native", Target: "gfx900"}, {Runtime: "native", Target: "gfx1010"}, {Runtime: "native", Target: "gfx1250"},
		{Runtime: testenv.ROCr6, Target: "gfx908"},
	}
	rig.On(t, platforms, func(t *testing.T, p rig.Platform) {
		const size = 1 << 20
		ctx, dev := t.Context(), devicetest.Open(t, p.URI(""))
		a, b := rig.Must(dev.Allocate(ctx, size, buffer.Params{}))(t), rig.Must(dev.Allocate(ctx, size, buffer.Params{}))(t)
		for name, use := range map[string]func(*device.Stream) error{
			"load":   func(*device.Stream) error { _, err := dev.Load(ctx, saxpy); return err },
			"fill":   func(s *device.Stream) error { return s.Fill(ctx, a, command.Repeat(uint8(1))) },
			"update": func(s *device.Stream) error { return s.Update(ctx, a, make([]byte, size)[:64]) },
			"copy":   func(s *device.Stream) error { return s.Copy(ctx, a, b) },
			"rectangle": func(s *device.Stream) error {
				return s.CopyRect(ctx, a, b, command.Rect{Width: 4, Rows: 2, TargetPitch: 8, SourcePitch: 8})
			},
			"write": func(s *device.Stream) error { return device.Write(ctx, s, a, []byte{1}) },
			"read":  func(s *device.Stream) error { return device.Read(ctx, s, a, make([]byte, 1)) },
			"list": func(*device.Stream) error {
				_, err := dev.Record(command.Options{}, func(r *command.Recorder) error { return r.Copy(ctx, a, b) })
				return err
			},
		} {
			s := rig.Must(dev.NewStream())(t)
			err := use(s)
			if err == nil {
				err = s.Sync(ctx)
			}
			assert.ErrorIs(t, err, hal.ErrUnsupported, name)
			assert.NotErrorIs(t, err, hal.ErrDeviceLost, name)
			assert.ErrorContains(t, err, "cannot execute "+p.Target+" code", name)
			assert.NotErrorIs(t, s.Close(), hal.ErrDeviceLost, name)
		}
		assert.NoError(t, dev.Err())
		closeAll(t, a, b)
	})
}

func TestAnAPUsMemoryIsTheHosts(t *testing.T) {
	for option, want := range map[string]struct{ memory, carveOut int64 }{
		"": {16 << 30, 512 << 20}, "vram=96GiB": {96 << 30, 512 << 20}, "vram=256MiB": {256 << 20, 256 << 20},
	} {
		gpu := devicetest.Open(t, "vgpu://gfx1151?"+option).Info().GPUs[0]
		assert.True(t, gpu.Unified, option)
		assert.Equal(t, []int64{want.memory, want.carveOut}, []int64{gpu.Memory, gpu.CarveOut}, option)
	}
}

func TestAROCrThatPredatesTheChipSaysSo(t *testing.T) {
	rig.On(t, []rig.Platform{{Runtime: testenv.ROCr6, Target: "gfx950"}, {Runtime: testenv.ROCr5, Target: "gfx1201"}}, func(t *testing.T, p rig.Platform) {
		_, err := device.Open(t.Context(), p.URI(""))
		require.Error(t, err)
		assert.Regexp(t, p.Target+".*a newer ROCr", err)
	})
}
