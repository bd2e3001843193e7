package rocr_test

import (
	"testing"

	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

func TestAnAPUsMemoryComesBackAsItsOwnWithMetadata(t *testing.T) {
	config := sim.Config{GPUs: []sim.GPU{{Target: "gfx1100", APU: true, VRAM: 512 << 20}}}
	for _, version := range testenv.ROCrVersions()[1:] { // the oldest exports nothing
		t.Run(version, func(t *testing.T) {
			on(t, version, config, func(t *testing.T, r rig) { hsatest.DMABufComesBack(t, r.open(t), r.machine, kfd.MaxMetadataSize) })
		})
	}
}
