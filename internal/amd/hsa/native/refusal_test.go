//go:build linux

package native_test

import (
	"sync/atomic"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/hsa/native"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim"
)

func errorOf[T any](_ T, err error) error { return err }

func TestRefusesWhatItCannotDo(t *testing.T) {
	rt := open(t, newMachine(t, machineOf(sim.GPU{Target: "gfx1100"})))
	queue := func(packets int, mask ...uint32) error {
		return errorOf(rt.NewQueue(hsa.QueueConfig{Packets: packets, QueueConfig: hal.QueueConfig{ComputeUnits: mask}}))
	}
	private, err := rt.Allocate(hsa.Request{Size: 1})
	require.NoError(t, err)
	defer func() { assert.NoError(t, private.Close()) }()
	quiet, err := rt.NewSignal(1, false)
	require.NoError(t, err)
	for name, c := range map[string]struct{ got, want error }{
		"no such GPU":              {errorOf(rt.Allocate(hsa.Request{GPU: 1, Size: 1})), hal.ErrOutOfRange},
		"no size":                  {errorOf(rt.Allocate(hsa.Request{Size: -1})), hal.ErrInvalidArgument},
		"mapped VRAM, small BAR":   {errorOf(rt.Allocate(hsa.Request{Pool: hsa.FineDevice, Size: 1})), hal.ErrUnsupported},
		"export of private memory": {errorOf(private.ExportIPC()), hal.ErrMemoryType},
		"nothing to pin":           {errorOf(rt.Pin(nil, 0, []int{0})), hal.ErrInvalidArgument},
		"a foreign pointer":        {errorOf(rt.Adopt(private.Address(), 1)), hal.ErrUnsupported},
		"a DMA engine":             {rt.CopyDMA(hsa.Copy{Size: 1, Done: quiet}), hal.ErrUnsupported},
		"a wait with no interrupt": {rt.Wait([]hsa.Below{{Signal: quiet, Value: 1}}), hal.ErrInvalidArgument},
		"times of no packet":       {errorOf(quiet.Times(0)), hal.ErrState},
		"an odd ring":              {queue(96), hal.ErrInvalidArgument},
		"an empty mask":            {queue(64, 0), hal.ErrInvalidArgument},
		"half a pair of units":     {queue(64, 0b110), hal.ErrInvalidArgument},
		"a unit past the last":     {queue(64, 3, 0, 0, 3), hal.ErrOutOfRange},
		"no code object":           {errorOf(rt.Load(0, []byte("text"))), hal.ErrMalformed},
	} {
		assert.ErrorIs(t, c.got, c.want, name)
	}
}

func TestRefusesAnOldKernel(t *testing.T) {
	config := machineOf(sim.GPU{Target: "gfx90a"})
	config.InterfaceMinor = 11
	_, err := native.Open(newMachine(t, config))
	assert.ErrorIs(t, err, hal.ErrUnsupported)
	assert.ErrorContains(t, err, "1.11 needs interface 1.13 (Linux 6.5)")
}

func TestVirtualMemoryNeedsInterface15(t *testing.T) {
	config := machineOf(sim.GPU{Target: "gfx90a"})
	config.InterfaceMinor = 14
	rt := open(t, newMachine(t, config))
	assert.Contains(t, rt.Info().Missing, hal.CapReadOnlyPages)
	_, err := rt.Reserve(0, kfd.PageSize, nil)
	assert.ErrorIs(t, err, hal.ErrUnsupported)
	assert.ErrorContains(t, err, "1.15")

	config.InterfaceMinor = 15
	assert.NotContains(t, open(t, newMachine(t, config)).Info().Missing, hal.CapVirtualMemory)
}

func TestNoMemoryForScratchStopsTheQueue(t *testing.T) {
	config := machineOf(sim.GPU{Target: "gfx90a"})
	var full atomic.Bool
	config.Intercept = func(req kfd.Request, arg unsafe.Pointer, next func() error) error {
		if full.Load() && req == kfd.AllocMemory && (*kfd.AllocMemoryArgs)(arg).Flags&kfd.MemVRAM != 0 {
			return syscall.ENOMEM
		}
		return next()
	}
	err := hsatest.Job(open(t, newMachine(t, config)), hsa.QueueConfig{}, func(hsa.Queue) { full.Store(true) })
	assert.ErrorIs(t, err, hal.ErrDeviceLost)
	assert.ErrorContains(t, err, "scratch memory")
	assert.ErrorContains(t, err, "out of memory")
}
