package amdgpu_test

import (
	"bytes"
	"fmt"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// Other processes may hold all of a GPU's DMA queues.
func TestALargeArrayIsClearedWithOrWithoutADMAQueue(t *testing.T) {
	const size = 17<<20 + 12
	source := executable.Bytes(testenv.HIP(t, "gfx1100", fmt.Sprintf("__attribute__((device)) char zeros[%d];", size)))
	for _, refuse := range []bool{false, true} {
		config, asked := gpusOf("gfx1100"), 0
		config.Intercept = func(req kfd.Request, arg unsafe.Pointer, next func() error) error {
			if req == kfd.CreateQueue && (*kfd.CreateQueueArgs)(arg).Type == kfd.QueueSDMA {
				if asked++; refuse {
					return syscall.ENOMEM
				}
			}
			return next()
		}
		dev := closing(t, rig.Must(device.OpenDriver(t.Context(), driverOn(newMachine(t, config), nil), nativeURI))(t))
		exe := rig.Must(dev.Load(t.Context(), source))(t)
		zeros := rig.Must(device.Download[byte](t.Context(), dev, rig.Must(exe.Global("zeros", 0))(t)))(t)
		assert.Equal(t, size, bytes.Count(zeros, []byte{0}))
		assert.Equal(t, 1, asked)
	}
}
