package cts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

// testCase is one case of the suite.
type testCase struct {
	name string
	run  func(*env)
	// needs, twoGPUs, program, goKernels and amdKernels are the only grounds for a skip.
	needs   hal.Capability
	twoGPUs bool
	// program is set for a case that runs the suite's IREE program.
	program bool
	// goKernels is set for a case that loads kernels written in Go.
	goKernels bool
	// amdKernels is set for a case whose kernels come only as AMD's code objects.
	amdKernels bool
	options    []device.Option
}

// topic puts its name before the names of cases.
func topic(name string, cases ...[]testCase) []testCase {
	all := slices.Concat(cases...)
	for i := range all {
		all[i].name = name + "/" + all[i].name
	}
	return all
}

// missing says what a device lacks for the case, if anything.
func (tc *testCase) missing(d *device.Device) string {
	var lacks []string
	info := d.Info()
	for _, capability := range hal.Capabilities() {
		if !tc.needs.Has(capability) || info.Capabilities.Has(capability) {
			continue
		}
		if need := info.Needs[capability]; need != "" {
			lacks = append(lacks, fmt.Sprintf("%v (needs %s)", capability, need))
		} else {
			lacks = append(lacks, capability.String())
		}
	}
	if tc.twoGPUs && len(info.GPUs) < 2 {
		lacks = append(lacks, "a second GPU")
	}
	if tc.program {
		if _, found := programFor(d); !found {
			lacks = append(lacks, "a format that the suite's IREE program has code in")
		}
	}
	if tc.goKernels && !d.Accepts(hal.FormatGo) {
		lacks = append(lacks, "kernels in Go")
	}
	if tc.amdKernels && len(lacks) == 0 && !d.Accepts(hal.FormatHSACO) {
		lacks = append(lacks, "AMD's code objects")
	}
	return strings.Join(lacks, ", ")
}

// windDown is how long a case has, after its time limit, to say where it was
// and to close its device.
const windDown = 2 * time.Second

// run runs a case on a goroutine of its own, since a driver may never return.
func (cfg *Config) run(ctx context.Context, tc testCase) Result {
	start, limit := time.Now(), cmp.Or(cfg.Timeout, DefaultTimeout)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	c := &env{ctx: ctx, config: cfg, result: Result{Name: tc.name, Status: Pass}}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		c.catch(func() { c.play(tc) })
	}()
	select {
	case <-ended:
	case <-ctx.Done():
		select {
		case <-ended:
			c.fail(fmt.Sprintf("the case passed its time limit of %v", limit))
		case <-time.After(windDown):
			c.fail(fmt.Sprintf("the case passed its time limit of %v, did not stop, and was left behind", limit))
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	result := c.result
	result.Messages, result.Duration = slices.Concat(result.Messages, c.notes), time.Since(start)
	return result
}

// Every device has the same small staging slots, so that modest transfers go
// round the ring.
const (
	stagingSlots     = 4
	stagingSlotBytes = 64 << 10
)

// play opens the device, runs the case, and checks what it left behind.
func (c *env) play(tc testCase) {
	c.dev = c.open(tc.options...)
	defer c.catch(func() { ok(c.dev.Close()) })
	c.info = c.dev.Info()
	if missing := tc.missing(c.dev); missing != "" {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.result.Status, c.result.Missing = Skip, missing
		return
	}
	c.queue, c.kernels = c.newQueue(), sync.OnceValue(c.load)
	c.catch(func() { tc.run(c) })
	c.spawned.Wait()
	for _, cleanup := range slices.Backward(c.cleanups) {
		c.catch(func() { ok(cleanup()) })
	}
	if !c.failed() && !c.lost {
		c.checkLeaks()
	}
}

func (c *env) open(options ...device.Option) *device.Device {
	common := []device.Option{device.WithLeakTracking(), device.WithStaging(stagingSlots, stagingSlotBytes), device.WithKernelOutput(&c.printed)}
	return must(c.config.open(c.ctx, append(common, options...)...))
}

func (c *env) checkLeaks() {
	if err := c.dev.Err(); !errors.Is(err, hal.ErrClosed) {
		ok(err)
	}
	for _, leak := range c.dev.Leaks() {
		c.fail(fmt.Sprintf("%s was not closed; it was made at\n%s", leak.Object, leak.Stack))
	}
	if c.failed() {
		return
	}
	c.eventually(func() {
		stats := c.dev.MemoryStats()
		for gpu, usage := range stats.GPUs {
			expect(usage.Buffers == 0 && usage.InUse == 0, "GPU %d still has %d bytes in %d buffers", gpu, usage.InUse, usage.Buffers)
		}
		expect(stats.Host.Buffers == 0 && stats.Host.InUse == 0, "the host still has %d bytes in %d buffers", stats.Host.InUse, stats.Host.Buffers)
	})
}
