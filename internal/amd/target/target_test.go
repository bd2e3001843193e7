package target_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/target"
)

func parse(t *testing.T, s string) target.ID {
	t.Helper()
	id, err := target.Parse(s)
	require.NoError(t, err)
	return id
}

func TestParse(t *testing.T) {
	assert.Equal(t, target.ID{Processor: "gfx90a", SRAMECC: target.On, XNACK: target.Off}, parse(t, "gfx90a:sramecc+:xnack-"))
	for in, want := range map[string]string{
		"gfx942":                                 "gfx942",
		"amdgcn-amd-amdhsa--gfx90a:xnack+":       "gfx90a:xnack+",
		"amdgcn-amd-amdhsa-gfx906":               "gfx906",
		"amdgcn-amd-amdhsa-unknown-gfx950":       "gfx950",
		"amdgpu9.42-amd-amdhsa-unknown-gfx942":   "gfx942",
		"amdgpu9.08-amd-amdhsa--gfx908:xnack-":   "gfx908:xnack-",
		"amdgpu11-amd-amdhsa--gfx11-generic":     "gfx11-generic",
		"amdgpu-amd-amdhsa-gfx9-4-generic":       "gfx9-4-generic",
		"gfx942:xnack-:sramecc+":                 "gfx942:sramecc+:xnack-",
		"amdgcn-amd-amdhsa--gfx10-3-generic":     "gfx10-3-generic",
		"gfx1250-strict":                         "gfx1250-strict",
		"gfx1400:wide+:xnack-:new-":              "gfx1400:xnack-:new-:wide+",
		"gfx9-4-generic:sramecc-":                "gfx9-4-generic:sramecc-",
		"amdgcn-amd-amdhsa--gfx9900:xnack+":      "gfx9900:xnack+",
		"amdgcn-amd-amdhsa--gfx9-generic:xnack+": "gfx9-generic:xnack+",
	} {
		assert.Equal(t, want, parse(t, in).String())
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for in, want := range map[string]string{
		"":                              "not a processor",
		"sm_90":                         `"sm_90" is not a processor`,
		"gfx90A":                        "not a processor",
		"amdgcn-amd-amdpal--gfx1100":    "not a processor",
		"gfx942:":                       `"" is not a feature`,
		"gfx942:xnack":                  `"xnack" is not a feature`,
		"gfx942:xnack+:xnack-":          "xnack is given twice",
		"gfx942:xnack+:sramecc+:xnack+": "xnack is given twice",
	} {
		_, err := target.Parse(in)
		assert.ErrorIs(t, err, hal.ErrInvalidArgument, in)
		assert.ErrorContains(t, err, want, in)
	}
}

func TestDeviceSetsOnlyTheFeaturesThatExist(t *testing.T) {
	assert.Equal(t, "gfx942:sramecc+:xnack-", target.Device("gfx942", true, false).String())
	assert.Equal(t, "gfx90c:xnack+", target.Device("gfx90c", true, true).String())
	assert.Equal(t, "gfx943:sramecc+", target.Device("gfx943", true, false).String())
	assert.Equal(t, "gfx1100", target.Device("gfx1100", true, true).String())
}

func TestRank(t *testing.T) {
	for device, tc := range map[string]struct{ bestFirst, refused []string }{
		"gfx942:sramecc+:xnack-": {
			[]string{"gfx942:sramecc+:xnack-", "gfx942:xnack-", "gfx942", "gfx9-4-generic:sramecc+:xnack-", "gfx9-4-generic:sramecc+", "gfx9-4-generic"},
			[]string{"gfx942:xnack+", "gfx942:sramecc-:xnack-", "gfx940", "gfx950", "gfx9-generic", "gfx9-4-generic:xnack+"},
		},
		"gfx90a:sramecc+:xnack+": {[]string{"gfx90a:xnack+", "gfx90a"}, []string{"gfx9-generic", "gfx90a:xnack-", "gfx908"}},
		"gfx906:sramecc-:xnack-": {[]string{"gfx906", "gfx9-generic"}, []string{"gfx900"}},
		"gfx1152":                {[]string{"gfx1152", "gfx11-generic"}, []string{"gfx1150", "gfx1100", "gfx12-generic"}},
		"gfx1170":                {[]string{"gfx1170", "gfx11-7-generic"}, []string{"gfx11-generic"}},
		"gfx1010:xnack-":         {[]string{"gfx10-1-generic"}, []string{"gfx10-3-generic"}},
		"gfx1100":                {[]string{"gfx1100"}, []string{"gfx1100:xnack+", "gfx1100:new+"}},
		"gfx943:sramecc+":        {[]string{"gfx943:sramecc+:xnack-", "gfx943:xnack-", "gfx943"}, []string{"gfx943:sramecc-", "gfx943:xnack+"}},
		"gfx1400:new+":           {[]string{"gfx1400:new+"}, []string{"gfx1400:new-"}},
		"gfx1401:new+":           {[]string{"gfx1401"}, nil},
		"gfx90a":                 {[]string{"gfx90a"}, []string{"gfx90a:xnack-"}},
	} {
		device := parse(t, device)
		for i, code := range tc.bestFirst {
			assert.True(t, parse(t, code).RunsOn(device), "%s on %v", code, device)
			if i > 0 {
				assert.Greater(t, parse(t, tc.bestFirst[i-1]).Rank(device), parse(t, code).Rank(device), "%s on %v", code, device)
			}
		}
		for _, code := range tc.refused {
			assert.False(t, parse(t, code).RunsOn(device), "%s on %v", code, device)
		}
		assert.False(t, target.ID{}.RunsOn(device))
	}
}

func TestFromELFFlags(t *testing.T) {
	for flags, want := range map[uint32]string{
		0x54c: "gfx942", 0xe3f: "gfx90a:sramecc+:xnack-", 0xb3f: "gfx90a:sramecc-:xnack+", 0x041: "gfx1100",
		0x54f: "gfx950", 0x0100055f: "gfx9-4-generic", 0x02000054: "gfx11-generic", 0x54: "gfx11-generic",
		0x341: "gfx1100:xnack+", 0x2fe: "unknown-0xfe:xnack-", 0: "unknown-0x00",
	} {
		assert.Equal(t, want, target.FromELFFlags(flags).String())
	}
}

func FuzzParse(f *testing.F) {
	f.Add("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-")
	f.Add("gfx10-3-generic")
	f.Fuzz(func(t *testing.T, s string) {
		id, err := target.Parse(s)
		if err != nil {
			require.ErrorIs(t, err, hal.ErrInvalidArgument)
			return
		}
		assert.Equal(t, id, parse(t, target.Triple+id.String()))
		assert.True(t, id.RunsOn(id))
	})
}
