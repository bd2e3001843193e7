package rocr_test

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

func TestAReservationsChangesReachThePageTables(t *testing.T) {
	gpu := sim.GPU{Target: "gfx90a", LargeBAR: true}
	onEach(t, sim.Config{GPUs: []sim.GPU{gpu, gpu}}, func(t *testing.T, r rig) {
		rt := r.open(t)
		if need, missing := rt.Info().Missing[hal.CapVirtualMemory]; missing {
			assert.Contains(t, need, "ROCm 6.1")
			return
		}
		hsatest.ReservationSettles(t, rt, func() int { return r.machine.Stats().Live.Mappings })
	})
}

func TestVirtualMemoryIsRefusedWhereROCrWouldHang(t *testing.T) {
	config, minor := gpus(1), int32(63)
	config.Intercept = func(req kfd.Request, arg unsafe.Pointer, next func() error) error {
		err := next()
		if req == kfd.DRMVersion {
			(*kfd.DRMVersionArgs)(arg).Minor = minor
		}
		return err
	}
	on(t, testenv.ROCr6, config, func(t *testing.T, r rig) {
		reserve := func() error {
			rt := r.open(t)
			defer func() { assert.NoError(t, rt.Close()) }()
			reservation, err := rt.Reserve(0, kfd.PageSize, nil)
			if err != nil {
				return err
			}
			return reservation.Close()
		}
		assert.NoError(t, reserve(), "this ROCr has no timelines")

		*rocr.TimelineFunction = "drmOpenRender" // which it does call
		err := reserve()
		assert.ErrorIs(t, err, hal.ErrUnsupported)
		assert.ErrorContains(t, err, "runtime=native")
		minor = 64
		assert.NoError(t, reserve())
	})
}
