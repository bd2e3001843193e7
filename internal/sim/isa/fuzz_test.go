package isa

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim/access"
)

// requireReturns checks that Run ends with success, a fault or the deadline, whatever the code.
func requireReturns(t *testing.T, v *variant, code []byte) {
	t.Helper()
	for _, checks := range []access.Checks{0, access.CheckMistakes | access.CheckNaN} {
		requireReturnsWith(t, v, code, checks)
	}
}

func requireReturnsWith(t *testing.T, v *variant, code []byte, checks access.Checks) {
	t.Helper()
	g := newGPU(v.target)
	l := g.bare(v.lanes, code)
	l.Footprint, l.Checks = new(access.Footprint), checks
	// Fresh registers point into this memory.
	const pointer, offset = garbage<<32 | garbage, garbage
	for _, addr := range []uint64{0, pointer, pointer + offset, pointer%(1<<48) + offset} {
		g.windows = append(g.windows, access.Window{Addr: addr &^ 0xfff, Data: bytesOf(make([]uint64, 1024)), Perm: access.PermRead | access.PermWrite})
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	var err error
	require.NotPanics(t, func() { err = g.Run(ctx, l) }, "%s: % x", v.name, code)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		var fault *Fault
		require.ErrorAs(t, err, &fault)
		require.NotEmpty(t, fault.Error())
	}
}

func TestDamagedCodeIsSurvived(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for _, s := range snippets(t) {
		for range choose(testenv.Full(), 200, 2) {
			code := slices.Clone(s.code)
			for range 1 + random.IntN(4) {
				code[random.IntN(min(len(code), 12))] ^= byte(random.Uint32() >> random.IntN(32))
			}
			requireReturns(t, s.variant, code)
		}
	}
}

func FuzzRun(f *testing.F) {
	for _, s := range snippets(f) {
		f.Add(uint8(slices.IndexFunc(variants, func(v variant) bool { return v.name == s.name })), s.code)
	}
	f.Fuzz(func(t *testing.T, which uint8, code []byte) {
		requireReturns(t, &variants[int(which)%len(variants)], code)
	})
}
