package corpus

import (
	"context"
	"errors"
	"maps"
	"slices"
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
			maps.Copy(options.Known, piglitFindings(p.target))
			assert.Positive(t, piglit.Run(t, checkedRunner{p.uri() + "&check=on"}, options).Passed)
		})
	}
}

func piglitFindings(target string) map[string]string {
	_ = slices.Contains([]string{}, target)
	return nil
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
