package corpus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/internal/devtools/piglit"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestPiglitRaisesNoFalseAlarm(t *testing.T) {
	testenv.RequireFull(t)
	for _, p := range native {
		t.Run(p.target, func(t *testing.T) {
			options := p.piglitOptions(piglit.Options{})
			maps.Copy(options.Known, piglitFindings())
			assert.Positive(t, piglit.Run(t, checkedRunner{p.uri() + "&check=on"}, options).Passed)
		})
	}
}

// piglitFindings lists the cases whose kernels have a real fault, which the slack of a page hides elsewhere.
func piglitFindings() map[string]string {
	const (
		shortInput = "the kernel copies eight elements from a buffer of seven"
		largeGrid  = "the grid has more work-items than the buffers have elements"
	)
	known := map[string]string{
		"bswap/v_bswap_v2u16":                          largeGrid,
		"clz-optimizations/v_clz_u16":                  largeGrid,
		"clz-optimizations/v_firstbit_u16":             largeGrid,
		"constant-load/constant_load_global_write_int": "the kernel stores an int2 in a buffer of one int",
		"pyrit-wpa-psk/Full":                           "the kernel stores ten words in a buffer of eight",
	}
	for _, space := range []string{"local", "private"} {
		for _, element := range strings.Fields("char uchar short ushort int uint long ulong half float double") {
			known[fmt.Sprintf("vload-%s-%s/vector_load_%[2]s_offset_%[1]s3", element, space)] = shortInput
		}
		known[fmt.Sprintf("vload_half-float-%s/vector_load_half_%[1]s_offset_float3", space)] = shortInput
	}
	for _, space := range []string{"global", "constant"} {
		for _, form := range []string{"", "offset_"} {
			known[fmt.Sprintf("vloada_half-float-%s/vector_loada_half_%[1]s_%sfloat3", space, form)] = "a half3 takes the room of four, and the buffer ends after three"
		}
	}
	return known
}

// alsoChecked runs body, and then again on a device with check=on. ROCr's one machine cannot be both.
func (r *rig) alsoChecked(body func(*rig)) {
	body(r)
	if r.rocr == "" {
		r.Run("checked", func(t *testing.T) { body(open(t, r.platform, "&check=on")) })
	}
}

// checkedRunner gives each case a device of its own, since a finding loses it.
type checkedRunner struct{ uri string }

func (r checkedRunner) Load(_ context.Context, object []byte) (piglit.Program, error) {
	return checkedProgram{r.uri, object}, nil
}

type checkedProgram struct {
	uri    string
	object []byte
}

func (p checkedProgram) Run(ctx context.Context, launch piglit.Launch) (err error) {
	dev, err := device.Open(ctx, p.uri)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	loaded, err := runner{dev}.Load(ctx, p.object)
	if err != nil {
		return err
	}
	return errors.Join(loaded.Run(ctx, launch), loaded.Close())
}

func (checkedProgram) Close() error { return nil }
