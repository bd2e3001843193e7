//go:build linux

package native_test

import (
	"testing"

	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/sim"
)

func TestAReservationsChangesReachThePageTables(t *testing.T) {
	gpu := sim.GPU{Target: "gfx942", LargeBAR: true}
	machine := newMachine(t, machineOf(gpu, gpu))
	hsatest.ReservationSettles(t, open(t, machine), func() int { return machine.Stats().Live.Mappings })
}
