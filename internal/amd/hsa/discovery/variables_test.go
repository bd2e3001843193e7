//go:build linux

package discovery_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/shim"
)

const (
	maskVariable     = "ROCR_VISIBLE_DEVICES"
	overrideVariable = "HSA_OVERRIDE_GFX_VERSION"
)

var threeGPUs = sim.Config{GPUs: []sim.GPU{
	{Target: "gfx90a", UniqueID: 0xaa00000000000001},
	{Target: "gfx90a", UniqueID: 0xab00000000000002},
	{Target: "gfx90a", NoUniqueID: true},
}}

// masks gives the nodes of threeGPUs that each value of ROCR_VISIBLE_DEVICES leaves.
var masks = []struct {
	value string
	nodes []int
}{
	{"", []int{}},
	{"-1", []int{}},
	{"2,0", []int{3, 1}},
	{" 1 ,\t2 ", []int{2, 3}},
	{"1,", []int{2}},
	{"+1,0x2,00", []int{2, 3, 1}},
	{"010", []int{}},
	{"0,0,1", []int{1}},
	{"1,3,0", []int{2}},
	{"0,1,2,0", []int{1, 2, 3}},
	{"gpu-AB00000000000002,0", []int{2, 1}},
	{"GPU-aa", []int{1}},
	{"2,GPU-a,0", []int{3}},
	{"0,GPU-DEADBEEFDEADBEEF,1", []int{1}},
	{"GPU-0", []int{}},
}

func TestReadsTheMask(t *testing.T) {
	h := newHost(t, threeGPUs, nil)
	for _, c := range masks {
		m := survey(t, h, []string{maskVariable + "=" + c.value})
		assert.Equal(t, c.nodes, nodesOf(m.GPUs), "%q", c.value)
		assert.Len(t, m.Hidden, 3-len(c.nodes))
		assert.Equal(t, len(c.nodes) == 0, m.Err() != nil, "%q: %v", c.value, m.Err())
	}
	m := survey(t, h, []string{maskVariable + "=1,3,0"})
	assert.Contains(t, requireFinding(t, m, maskVariable).Detail, "leaves 1 of 3 GPUs")
}

// askROCr returns the nodes and targets of the GPUs that ROCr finds on threeGPUs.
func askROCr(t *testing.T) (nodes []int, targets []string) {
	t.Helper()
	lib, err := rocr.Load()
	require.NoError(t, err)
	machine, err := shim.Attach(lib, threeGPUs)
	require.NoError(t, err)
	nodes = []int{}
	rt, err := lib.Open(machine)
	if err != nil {
		require.ErrorIs(t, err, hal.ErrNoDevice)
		return nodes, nil
	}
	for _, g := range rt.GPUs() {
		nodes, targets = append(nodes, g.Node), append(targets, g.Target)
	}
	require.NoError(t, rt.Close())
	return nodes, targets
}

func TestROCrReadsTheMaskAlike(t *testing.T) {
	for _, version := range testenv.ROCrVersions() {
		for i, c := range masks {
			t.Run(fmt.Sprint(version, "/", i), func(t *testing.T) {
				if testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, version).Library, maskVariable+"="+c.value) {
					nodes, _ := askROCr(t)
					assert.Equal(t, c.nodes, nodes, "%q", c.value)
				}
			})
		}
	}
}

func TestOverridesGoByNodeAsInROCr(t *testing.T) {
	environ := []string{overrideVariable + "= 9.0.08", overrideVariable + "_2=9.0.10", overrideVariable + "_3=9.0.0", overrideVariable + "_0=9.0.6"}
	want := []string{"gfx908:sramecc+:xnack-", "gfx90a:sramecc+:xnack-", "gfx900:xnack-"}
	m := survey(t, newHost(t, threeGPUs, nil), environ)
	for i, g := range m.GPUs {
		assert.Equal(t, want[i], g.Target)
		assert.Equal(t, i == 1, g.RealTarget == "")
		assert.Equal(t, uint32(90010), g.Geometry.TargetVersion)
	}
	assert.Contains(t, requireFinding(t, m, overrideVariable+"_3").Detail, "GPU 2 (node 3, really gfx90a:sramecc+:xnack-) pass for gfx900")
	assert.Contains(t, requireFinding(t, m, overrideVariable+"_0").Remedy, "not in its ordinal")

	t.Run("ROCr", func(t *testing.T) {
		if testenv.InSubprocess(t, append(environ, "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, testenv.ROCr6).Library)...) {
			_, targets := askROCr(t)
			assert.Equal(t, want, targets)
		}
	})
}

func TestWarnsOfAnOverrideAcrossGenerations(t *testing.T) {
	m := survey(t, newHost(t, gpus("gfx1100", "gfx1036"), nil), []string{overrideVariable + "=10.3.0"})
	assert.Contains(t, requireFinding(t, m, overrideVariable).Remedy, overrideVariable+"_1")
}

func TestNamesTheMalformedVariable(t *testing.T) {
	for entry, why := range map[string]string{
		"ROCR_VISIBLE_DEVICES= ":                    "entry 1 is blank",
		"ROCR_VISIBLE_DEVICES=,":                    "entry 1 is blank",
		"ROCR_VISIBLE_DEVICES=0,,1":                 "entry 2 is blank",
		"ROCR_VISIBLE_DEVICES=0, ":                  "entry 2 is blank",
		"ROCR_VISIBLE_DEVICES=0 1":                  `"0 1" is neither`,
		"ROCR_VISIBLE_DEVICES='0'":                  "is neither",
		"ROCR_VISIBLE_DEVICES=all":                  "is neither",
		"ROCR_VISIBLE_DEVICES=08":                   "is neither",
		"ROCR_VISIBLE_DEVICES=0b1":                  "is neither",
		"ROCR_VISIBLE_DEVICES=4294967296":           "is neither",
		"ROCR_VISIBLE_DEVICES=GPU-XX":               "is neither",
		"HSA_OVERRIDE_GFX_VERSION=":                 "empty",
		"HSA_OVERRIDE_GFX_VERSION=10.3.0 ":          "ends in a space",
		"HSA_OVERRIDE_GFX_VERSION=10.3":             "major.minor.stepping",
		"HSA_OVERRIDE_GFX_VERSION=9.0.a":            "major.minor.stepping",
		"HSA_OVERRIDE_GFX_VERSION=1030.0.0":         "no processor",
		"HSA_OVERRIDE_GFX_VERSION_1=gfx1030":        "major.minor.stepping",
		"HSA_OVERRIDE_GFX_VERSION=9.0.999999999999": "no processor",
	} {
		err := discovery.CheckVariables([]string{"HOME=/", entry})
		assert.ErrorIs(t, err, hal.ErrInvalidArgument, entry)
		assert.ErrorContains(t, err, entry[:20])
		assert.ErrorContains(t, err, why)
	}
	assert.NoError(t, discovery.CheckVariables([]string{"HIP_VISIBLE_DEVICES=junk", "HSA_OVERRIDE_GFX_VERSION_X=junk", "NOVALUE"}))
}
