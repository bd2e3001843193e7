package amdgpu_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/amdgpu"
	_ "github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

// forGroupRender is a device node as a user outside that group meets it.
var forGroupRender = sim.Node{DeviceNode: kfd.DeviceNode{Mode: 0o660, GID: 109, Group: "render"}, OpenError: syscall.EACCES}

func withNode(config sim.Config, path string, node sim.Node) sim.Config {
	config.Nodes = map[string]sim.Node{path: node}
	return config
}

func TestADeniedDeviceNodeIsNamedWithItsGroup(t *testing.T) {
	for name, path := range map[string]string{"kfd": "/dev/kfd", "render": "/dev/dri/renderD128"} {
		t.Run(name, func(t *testing.T) {
			onWorkstation(t, withNode(gpusOf("gfx90a"), path, forGroupRender), nil, func(w workstation) {
				listings := w.list()
				require.Len(w, listings, 1)
				assert.Equal(w, "0000:01:00.0", listings[0].GPU.PCI)
				for _, err := range []error{w.refusal(""), listings[0].Problem} {
					assert.ErrorIs(w, err, hal.ErrPermission)
					assert.NotErrorIs(w, err, hal.ErrNoDevice)
					assert.ErrorContains(w, err, path+" belongs to group render (id 109)")
				}
				finding := w.finding(path)
				assert.Equal(w, hal.SeverityProblem, finding.Severity)
				assert.Contains(w, finding.Remedy, "usermod -aG render")
			})
		})
	}
}

func TestAContainerWithoutTheDeviceIsToldToPassIt(t *testing.T) {
	onWorkstation(t, withNode(gpusOf("gfx90a"), "/dev/kfd", sim.Node{Missing: true}), nil, func(w workstation) {
		err := w.refusal("")
		assert.ErrorIs(w, err, hal.ErrNoDeviceNode)
		assert.NotErrorIs(w, err, hal.ErrNoDevice)
		assert.ErrorContains(w, err, "--device /dev/kfd")
		assert.Equal(w, "local", w.openURI("local").Info().ID)
	})
}

func TestAContainerWithOneOfTwoGPUsUsesThatOne(t *testing.T) {
	onWorkstation(t, withNode(gpusOf("gfx90a", "gfx90a"), "/dev/dri/renderD128", sim.Node{OpenError: syscall.EPERM}), nil, func(w workstation) {
		d := w.open("0")
		assert.Equal(w, "0000:02:00.0", d.Info().GPUs[0].PCI)
		w.compute(d, "gfx90a")
		listings := w.list()
		require.Len(w, listings, 2)
		assert.ErrorIs(w, listings[1].Problem, hal.ErrPermission)

		named, unknown := w.refusal("01:00.0"), w.refusal("5")
		assert.ErrorIs(w, named, hal.ErrPermission)
		assert.NotErrorIs(w, named, hal.ErrNotFound)
		assert.ErrorIs(w, unknown, hal.ErrNotFound)
		assert.NotErrorIs(w, unknown, hal.ErrPermission)
		assert.ErrorContains(w, unknown, "/dev/dri/renderD128")
	})
}

// ROCr steps over a GPU that a device cgroup denies, but over no other that it cannot open.
func TestOneUnusableGPUStopsROCrButNotTheNativeRuntime(t *testing.T) {
	for name, c := range map[string]struct {
		node sim.Node
		want error
	}{"denied": {forGroupRender, hal.ErrPermission}, "missing": {sim.Node{Missing: true}, hal.ErrNoDeviceNode}} {
		t.Run(name, func(t *testing.T) {
			onWorkstation(t, withNode(gpusOf("gfx90a", "gfx90a"), "/dev/dri/renderD129", c.node), nil, func(w workstation) {
				assert.ErrorIs(w, w.refusal("0000:02:00.0"), c.want)
				if w.runtime == "native" {
					w.compute(w.open(""), "gfx90a")
				} else {
					assert.Regexp(w, "stops all of ROCr.*renderD129", w.refusal(""))
				}
			})
		})
	}
}

func TestNoGPUIsToldFromAHiddenOne(t *testing.T) {
	for name, c := range map[string]struct {
		config sim.Config
		mask   string
		absent bool
	}{
		"no driver":           {sim.Config{NoDriver: true}, "0", true},
		"no GPU":              {sim.Config{}, "0", true},
		"no GPU and bad mask": {sim.Config{}, "NoDevFiles", true},
		"empty mask":          {gpusOf("gfx90a"), "", false},
		"mask past the end":   {gpusOf("gfx90a"), "1", false},
	} {
		t.Run(name, func(t *testing.T) {
			onWorkstation(t, c.config, []string{"ROCR_VISIBLE_DEVICES=" + c.mask}, func(w workstation) {
				_, listErr := device.List(w.Context(), w.uri(""))
				for _, err := range []error{w.refusal(""), listErr} {
					assert.ErrorIs(w, err, hal.ErrNoDevice)
					if c.absent {
						assert.ErrorIs(w, err, amdgpu.ErrAbsent)
					} else {
						assert.NotErrorIs(w, err, amdgpu.ErrAbsent)
						assert.ErrorContains(w, err, "ROCR_VISIBLE_DEVICES")
					}
				}
			})
		})
	}
}

func TestAMalformedVariableIsNamed(t *testing.T) {
	for name, value := range map[string]string{"ROCR_VISIBLE_DEVICES": "0 1", "HSA_OVERRIDE_GFX_VERSION": "9.0.10 "} {
		t.Run(name, func(t *testing.T) {
			onWorkstation(t, gpusOf("gfx90a"), []string{name + "=" + value}, func(w workstation) {
				_, listErr := device.List(w.Context(), w.uri(""))
				for _, err := range []error{w.refusal(""), listErr} {
					assert.ErrorIs(w, err, hal.ErrInvalidArgument)
					assert.ErrorContains(w, err, name)
				}
				assert.Equal(w, hal.SeverityProblem, w.finding(name).Severity)
			})
		})
	}
}

func TestAChipThatROCrDoesNotKnowIsListedWithTheReason(t *testing.T) {
	if w, ok := newWorkstation(t, testenv.ROCr5, gpusOf("gfx1100", "gfx90a"), nil); ok {
		listings := w.list()
		require.Len(t, listings, 2)
		assert.NoError(t, listings[0].Problem)
		for _, err := range []error{listings[1].Problem, w.refusal(listings[1].GPU.PCI)} {
			assert.ErrorIs(t, err, hal.ErrUnsupported)
			assert.Regexp(t, "gfx1100.*a newer ROCr", err)
		}
		assert.Equal(t, hal.SeverityProblem, w.finding("the GPU at 0000:01:00.0").Severity)
	}
}
