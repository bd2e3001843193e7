// Package hsatest checks that an [hsa.Runtime] keeps its contract, on one chip of each instruction set.
package hsatest

import (
	"errors"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/hsa"
)

// Case is one check of a runtime.
type Case struct {
	Name string
	test func(*testing.T, *rig)
}

// Run makes the check. It closes all that it made, but not the runtime.
func (c Case) Run(t *testing.T, rt hsa.Runtime) {
	t.Helper()
	r := &rig{Runtime: rt, fail: func(err error) { require.NoError(t, err) }}
	defer func() { assert.NoError(t, r.close()) }()
	r.start()
	c.test(t, r)
}

// Run makes every check after which the GPU can still be used, each on a runtime from open, which
// it closes. What needs a second GPU, or a capability that the runtime says it lacks, is skipped.
func Run(t *testing.T, open func(*testing.T) hsa.Runtime) {
	t.Helper()
	for _, group := range [][]Case{memoryCases, sharedPageCases, sharingCases, signalCases, queueCases, queueErrorCases} {
		for _, c := range group {
			t.Run(c.Name, func(t *testing.T) {
				rt := open(t)
				defer func() { assert.NoError(t, rt.Close()) }()
				c.Run(t, rt)
			})
		}
	}
}

// Faults returns the checks that end in a page fault. Each needs a machine of its own, as the
// kernel runs nothing more of the process on that GPU.
func Faults() []Case { return faultCases }

// Job loads a code object and runs kernels on a new queue, with and without scratch memory. If
// inspect is not nil, it is given the queue when it is new and after each kernel. Job returns the
// first error, a wrong result included, and closes all that it made.
func Job(rt hsa.Runtime, config hsa.QueueConfig, inspect func(hsa.Queue)) error {
	return attempt(rt, func(r *rig) {
		if inspect == nil {
			inspect = func(hsa.Queue) {}
		}
		source, vram, result := r.numbers(), r.allocate(hsa.CoarseDevice, 0, pageSize), r.host()
		r.module(0)
		q := r.newQueue(config)
		inspect(q.Queue)
		for i, kernel := range []string{"add", "add_through_small_scratch", "add_through_more_scratch"} {
			q.run(kernel, vram.Address(), source.Address(), uint32(i))
			inspect(q.Queue)
			q.run("add", result.Address(), vram.Address(), 0)
			r.fail(checkNumbers(result, uint32(i)))
		}
	})
}

// SharingJob passes numbers through pinned, imported, reserved and shared memory. It is otherwise like [Job].
func SharingJob(rt hsa.Runtime) error {
	return attempt(rt, func(r *rig) {
		q, result := r.queue(0), r.host()
		pinned, err := r.Pin(r.numbers().Bytes(), 0, r.all())
		r.own(pinned, err)
		shared, reserved := r.shareable(pageSize), r.mapped()
		q.run("add", shared.Address(), pinned.Address(), 1)
		q.run("add", reserved.Address(), r.reimport(shared), 1)
		alias, _ := r.sharePage(reserved, 1, reserved, 0)
		q.run("add", result.Address(), alias, 1)
		r.fail(checkNumbers(result, 3))
	})
}

// Fill has a kernel write 1 KiB of numbers, which depend on seed, at an address of the first GPU.
func Fill(rt hsa.Runtime, address uint64, seed uint32) error {
	return attempt(rt, func(r *rig) { r.queue(0).fill(address, seed) })
}

// Check returns an error unless a kernel finds at address what [Fill] writes for seed.
func Check(rt hsa.Runtime, address uint64, seed uint32) error {
	return attempt(rt, func(r *rig) { r.queue(0).check(address, seed) })
}

// attempt runs job until its first error.
func attempt(rt hsa.Runtime, job func(*rig)) error {
	var first error
	r := &rig{Runtime: rt, fail: func(err error) {
		if err != nil {
			first = err
			runtime.Goexit()
		}
	}}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		r.start()
		job(r)
	}()
	<-ended
	return errors.Join(first, r.close())
}
