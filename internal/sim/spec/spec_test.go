package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/spec"
)

func parse(t *testing.T, text string) (sim.Config, error) {
	t.Helper()
	uri, err := driver.ParseURI(text)
	require.NoError(t, err)
	return spec.Parse(uri, "runtime")
}

func TestParse(t *testing.T) {
	one := func(vram uint64) sim.Config { return sim.Config{GPUs: []sim.GPU{{Target: "gfx942", VRAM: vram}}} }
	large := sim.GPU{Target: "gfx90a", VRAM: 4 << 30, LargeBAR: true, NoFlushRegister: true}
	for text, want := range map[string]sim.Config{
		"vgpu": one(16 << 30),
		"VGPU://GFX942?runtime=rocr&gpus=1&vram=16GB&exec=On&check=off&bar=small&peer=on&seed=0": one(16 << 30),
		"vgpu://gfx942:sramecc+:xnack-": one(16 << 30),
		"vgpu?vram=1.5g":                one(3 << 29),
		"vgpu?vram=512 MiB":             one(512 << 20),
		"vgpu?vram=16777216":            one(16 << 20),
		"vgpu?nan=stop&ignore=race":     {GPUs: one(16 << 30).GPUs, Checks: access.CheckNaN},
		"vgpu?check=on&ignore=race,wait-states": {
			GPUs: one(16 << 30).GPUs, Checks: access.CheckMistakes &^ access.CheckRace &^ access.CheckWaitStates,
		},
		"vgpu://gfx90a?gpus=2&vram=4GiB&exec=off&check=on&bar=large&hdp=off&peer=off&strict=off&seed=7": {
			GPUs: []sim.GPU{large, large}, ExecOff: true, Checks: access.CheckMistakes, NoPeerAccess: true, Lenient: true, Seed: 7,
		},
	} {
		got, err := parse(t, text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	for text, says := range map[string]string{
		"amdgpu://0":            `"amdgpu" is not`,
		"vgpu?gpu=2":            `no option "gpu"; it has bar, check, exec, gpus, hdp, ignore, nan, peer, runtime, seed`,
		"vgpu://mi300":          `unknown target "mi300"`,
		"vgpu://gfx90a:xnack+":  "the only gfx90a is gfx90a:sramecc+:xnack-",
		"vgpu://gfx1100:xnack-": "the only gfx1100 is gfx1100",
		"vgpu?gpus=0":           `gpus="0": give a number from 1 to 64`,
		"vgpu?gpus=99999999":    "from 1 to 64",
		"vgpu?ignore=race,racy": "give some of bounds,conflict,race,",
		"vgpu?vram=4":           "from 16MiB to 1024GiB",
		"vgpu?vram=-4GiB":       "vram",
		"vgpu?vram=4GiBs":       "vram",
		"vgpu?vram=4ggb":        "vram",
		"vgpu?vram=NaN":         "vram",
		"vgpu?vram=1e30":        "vram",
		"vgpu?exec=maybe":       "give off or on",
		"vgpu?seed=-1":          "seed",
	} {
		_, err := parse(t, text)
		assert.ErrorIs(t, err, hal.ErrInvalidArgument, text)
		assert.ErrorContains(t, err, says, text)
	}
}
