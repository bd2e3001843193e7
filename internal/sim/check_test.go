//go:build linux

package sim_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/bounds"
	"github.com/gohal/gohal/internal/sim/hostos"
)

// checkedQueue returns a queue on which the named kernels are the user's.
func checkedQueue(t *testing.T, kernels ...string) *queue {
	t.Helper()
	config := gpus("gfx942")
	config.Checks = access.CheckMistakes
	r := newRig(t, config)
	for _, name := range kernels {
		r.m.AddUserKernel(r.kernel(0, name).object, name, math.MaxUint16)
	}
	return r.queue(0)
}

func (q *queue) violation(p aql.Packet) *bounds.Violation {
	q.tb.Helper()
	q.submit(p)
	_, fault := q.awaitError()
	var v *bounds.Violation
	require.ErrorAs(q.tb, fault, &v)
	return v
}

func TestOneBytePastABinding(t *testing.T) {
	q := checkedQueue(t, "put_byte")
	slab := q.alloc(page, vram)
	x := q.m.Checker().Track(slab.addr, 256, "x")
	q.m.Checker().Track(slab.addr+256, 256, "neighbour").Bind(0, 256, "")
	x.Expose()
	unbind := x.Bind(16, 240, "")
	q.run(q.dispatch(safe, "put_byte", slab.addr+16, 0, 239))
	q.run(q.dispatch(safe, "put", slab.addr+1024, 0, 0)) // not the user's
	assert.EqualError(t, q.violation(q.dispatch(safe, "put_byte", slab.addr+16, 0, 240)),
		fmt.Sprintf(`out of bounds: it runs past bytes [16, 256) of the buffer "x" of 256 bytes at %#x`, slab.addr))

	unbind()
	x.Bind(16, 3, "")
	q = q.queue(0)
	assert.ErrorContains(t, q.violation(q.dispatch(safe, "put_byte", slab.addr+16, 0, 3)), "past bytes [16, 19)")
}

func TestRawPointerWorksUntilItsBufferIsFreed(t *testing.T) {
	q := checkedQueue(t, "put_through")
	slab := q.alloc(page, pinned)
	hostos.Slice[uint64](slab.addr, 1)[0] = slab.addr + 520
	q.m.Checker().Track(slab.addr, 8, "table").Bind(0, 8, "")
	target := q.m.Checker().Track(slab.addr+512, 64, "target")
	target.Expose()
	q.run(q.dispatch(safe, "put_through", 0, slab.addr, 6))
	assert.EqualValues(t, 6, slab.words()[130])

	target.Free()
	v := q.violation(q.dispatch(safe, "put_through", 0, slab.addr, 7))
	assert.True(t, v.UseAfterFree)
	assert.ErrorContains(t, v, `offset 8 of the buffer "target"`)
	assert.EqualValues(t, 6, slab.words()[130])
}

func TestConflictsInAnyOrder(t *testing.T) {
	type use struct {
		kernel   string
		dst, src uint64
	}
	for name, c := range map[string]struct {
		first, second use
		want          breach
	}{
		"two writes":       {use{"put", 0, 0}, use{"put", 60, 0}, unordered},
		"write after read": {use{"add", 512, 0}, use{"put", 0, 0}, unordered},
		"atomic and write": {use{"count", 0, 0}, use{"put", 0, 0}, unordered},
		"neighbours":       {use{"put", 0, 0}, use{"put", 64, 0}, breach{}},
		"two reads":        {use{"add", 512, 0}, use{"add", 1024, 0}, breach{}},
		"two atomics":      {use{"count", 0, 0}, use{"count", 0, 0}, breach{}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, uses := range [][]use{{c.first, c.second}, {c.second, c.first}} {
				q := checkedQueue(t)
				b := q.alloc(page, vram)
				for _, u := range uses {
					q.push(q.dispatch(overlapping(agent, agent), u.kernel, b.addr+u.dst, b.addr+u.src, 1))
				}
				assert.Equal(t, c.want, q.verdict(q.submit(barrier(aql.TypeBarrierAnd, safe))))
			}
		})
	}
}
