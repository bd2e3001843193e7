//go:build linux

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestRequestsMatchGonumAndOneIsCancelled(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		t.Setenv("GOHAL_DEVICE", p.URI("check=on"))
		var out strings.Builder
		err := run(t.Context(), &out)
		if p.Runtime == testenv.ROCr5 {
			require.ErrorContains(t, err, "virtual-memory on vgpu needs")
			return
		}
		require.NoError(t, err)
		m := newModel()
		for _, c := range clients {
			// The cancelled request decodes one token that nobody takes.
			steps, end := len(c.prompt)+answerTokens-1, "done"
			if c.enough < answerTokens {
				steps, end = len(c.prompt)+c.enough, "cancelled"
			}
			_, row, _ := strings.Cut(out.String(), "\n"+c.prompt)
			row, _, _ = strings.Cut(row, "\n")
			assert.Contains(t, row, `"`+greedy(t, m, prefix+c.prompt, c.enough)+`"`)
			assert.Regexp(t, fmt.Sprintf(`" +(%d|%d) +[0-9.]+[µm]?s .* %s$`, steps, min(steps, len(c.prompt)+c.enough-1), end), row)
		}
	})
}

// greedy returns what the model writes after text, by gonum alone.
func greedy(t *testing.T, m *model, text string, count int) (answer string) {
	t.Helper()
	for range count {
		answer += string(alphabet[floats.MaxIdx(m.logits(rig.Must(encode(text+answer))(t)))])
	}
	return answer
}

func TestRequestsShareThePrefixAndGiveAllElseBack(t *testing.T) {
	r := rig.Open(t, "vgpu://gfx942")
	m := newModel()
	s := rig.Must(newServer(r.Ctx, r.Dev, m, rig.Must(encode(prefix))(t)))(t)
	open, inUse := len(r.Dev.Leaks()), r.Dev.MemoryStats().GPUs[0].InUse

	result := rig.Must(s.decode(r.Ctx, request{prompt: []uint32{1}, count: 1, out: make(chan uint32, 1)}))(t)
	assert.Len(t, r.Dev.Leaks(), open)
	usage := r.Dev.MemoryStats().GPUs[0]
	assert.Equal(t, inUse, usage.InUse)
	assert.Equal(t, inUse+logitsBytes+2*vectorBytes+pageBytes, usage.PeakInUse, "the request needs one page of its own, of three")

	_, err := check(m, result)
	require.NoError(t, err)
	result.logits[0][3] += 2 * tolerance
	_, err = check(m, result)
	assert.ErrorContains(t, err, "the logit of token 3")
}
