package hazard

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLoopIsLearnedOnce(t *testing.T) {
	body := assemble(t, "gfx942", []string{"s_waitcnt vmcnt(0); v_add_f32 v2, v1, v2; global_load_dword v1, v0, s[0:1]"})[0]
	var a Automaton
	var s *State
	turn := func() { s, _ = a.Step(s, body, Path{Last: toTheEnd}) }
	turn()
	assert.Zero(t, testing.AllocsPerRun(100, turn))
	assert.NotNil(t, s)
	assert.Len(t, a.transitions, 2)
}

func TestFlatLoadNeedsTheCounterOfWhereItWent(t *testing.T) {
	const load, use = "flat_load_dword v1, v[2:3]; s_waitcnt ", "; v_mov_b32 v9, v1"
	blocks := assemble(t, "gfx942", []string{load + "vmcnt(0)" + use, load + "lgkmcnt(0)" + use, load + "0" + use})
	var a Automaton
	for route, want := range map[Route][]bool{ToMemory: {false, true, false}, ToLDS: {true, false, false}, ToBoth: {true, true, false}} {
		for i, b := range blocks {
			_, f := a.Step(nil, b, Path{toTheEnd, []Detour{{b.insts[0].PC, route}}})
			assert.Equal(t, want[i], f != nil, "route %d, block %d", route, i)
		}
	}
}

// Loads that nothing waits for, taken at random, make far more states than an automaton keeps.
func TestAutomatonIsBoundedAndAgreesWithWalking(t *testing.T) {
	var programs []string
	for i := range 8 {
		programs = append(programs, fmt.Sprintf("global_load_dword v%d, v0, s[0:1]; v_mov_b32 v20, 0", i+1))
	}
	blocks := assemble(t, "gfx942", append(programs, "s_waitcnt vmcnt(5)", "v_mov_b32 v20, v1"))
	random := rand.New(rand.NewPCG(1, 2))
	var a Automaton
	var s *State
	forgot, findings := false, 0
	for steps := 0; !forgot || steps < 2*maxTransitions; steps++ {
		require.Less(t, steps, 10*maxTransitions, "it never forgets")
		b, known := blocks[random.IntN(len(blocks))], len(a.transitions)
		path := Path{Last: b.insts[random.IntN(len(b.insts))].PC}
		want, wantFinding := b.walk(s, path)
		next, finding := a.Step(s, b, path)
		got := State{}
		if next != nil {
			got = *next
		}
		if !slices.Equal(want.loads, got.loads) || !slices.Equal(want.pipeline, got.pipeline) || (finding == nil) != (wantFinding == nil) {
			t.Fatalf("step %d: got %v and %v, want %v and %v", steps, got, finding, want, wantFinding)
		}
		s, forgot, findings = next, forgot || len(a.transitions) < known, findings+oneIf(finding != nil)
	}
	assert.LessOrEqual(t, len(a.states), maxTransitions)
	assert.Positive(t, findings)
}
