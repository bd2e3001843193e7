package amdgpu_test

import (
	"encoding/binary"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

// agent is what ROCr says of one of its agents.
type agent struct {
	name             string
	device, features uint32
}

// agentsOfROCr asks the running ROCr directly, and not through the binding under test.
func agentsOfROCr(t *testing.T) (agents []agent) {
	t.Helper()
	// The attributes' numbers are those of hsa.h.
	const infoName, infoFeature, infoDevice = 0, 2, 17
	library := rig.Must(rocr.Load())(t).Code()
	var handles []uintptr
	collect := purego.NewCallback(func(handle, _ uintptr) uintptr {
		handles = append(handles, handle)
		return 0
	})
	require.Zero(t, uint32(library.Func("hsa_iterate_agents").Call(ffi.Int(collect), ffi.Arg{})))
	for _, handle := range handles {
		ask := func(attribute int) []byte {
			answer := make([]byte, 64)
			require.Zero(t, uint32(library.Func("hsa_agent_get_info").Call(ffi.Int(handle), ffi.Int(attribute), ffi.Slice(answer))))
			return answer
		}
		agents = append(agents, agent{
			name:   unix.ByteSliceToString(ask(infoName)),
			device: binary.LittleEndian.Uint32(ask(infoDevice)), features: binary.LittleEndian.Uint32(ask(infoFeature)),
		})
	}
	return agents
}

// A Ryzen AI machine has a CPU, a gfx1151 and an NPU. ROCr makes an agent of each.
func TestAnNPUTakesNoOrdinal(t *testing.T) {
	onWorkstation(t, sim.Config{GPUs: []sim.GPU{{Target: "gfx1151", APU: true}}, NPU: true}, nil, func(w workstation) {
		assert.Equal(w, []string{"gfx1151"}, w.targets())
		assert.Len(w, w.open("*").Info().GPUs, 1)
		assert.ErrorIs(w, w.refusal("1"), hal.ErrNotFound)
		if w.runtime == testenv.ROCr6 { // ROCr 7 leaves out an NPU that does as little as the virtual one.
			const deviceAIE, featureAgentDispatch = 3, 2
			agents := agentsOfROCr(w.T)
			assert.Len(w, agents, 3)
			assert.Contains(w, agents, agent{name: "aie2", device: deviceAIE, features: featureAgentDispatch})
		}
	})
}
