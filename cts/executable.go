package cts

import (
	"slices"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
)

var executableCases = topic("executable", []testCase{
	{name: "names", run: executableNames},
	{name: "reflection", run: executableReflection},
	{name: "bad-sources", run: executableBadSources},
	{name: "loaded-twice", run: executableTwice},
	{name: "globals", run: executableGlobals, needs: hal.CapGlobals},
})

// optionalKernels holds those that only a device with a capability must have.
var optionalKernels = map[string]hal.Capability{
	"blend": hal.CapSharedParams, "hold": hal.CapConcurrentQueues, "trap": hal.CapConfinedFaults,
}

func executableNames(c *env) {
	names := must(c.kernels().NamesContext(c.ctx))
	for _, kernel := range goKernels() {
		if !c.dev.Supports(optionalKernels[kernel.Name]) {
			continue
		}
		expect(slices.Contains(names, kernel.Name), "%s is not among the kernels %v", kernel.Name, names)
		equal("the function's name", c.kernel(kernel.Name).Name(), kernel.Name)
	}
	equal("the number of distinct names", len(slices.Compact(slices.Sorted(slices.Values(names)))), len(names))
	each([]string{"no_such_kernel", "", "AFFINE", "primes"}, func(name string) { refused(errorOf(c.kernels().Function(name)), hal.ErrNotFound) })
}

func executableReflection(c *env) {
	type param struct {
		kind hal.ParamKind
		size uint32
	}
	value := func(size uint32) param { return param{hal.ParamValue, size} }
	pointer := param{hal.ParamBuffer, 8}
	for name, want := range map[string][]param{
		"tally":  {pointer},
		"affine": {pointer, pointer, value(4), value(4), value(4)},
		"echo":   {value(1), value(8), value(2), pointer, value(4), value(12), pointer},
	} {
		during(name, func() {
			info, end := c.kernel(name).Info(), uint32(0)
			equal("the number of parameters", len(info.Params), len(want))
			for i, p := range info.Params {
				expect(p.Size == want[i].size && (p.Kind == want[i].kind || p.Kind == hal.ParamUntyped), "parameter %d is %+v, want %+v", i, p, want[i])
				expect(p.Offset >= end, "parameter %d starts at %d, and the one before ends at %d", i, p.Offset, end)
				end = p.Offset + p.Size
			}
			expect(end <= info.ArgumentBytes, "the parameters end at %d, and the block at %d", end, info.ArgumentBytes)
			equal("the required workgroup size", info.GroupSize, [3]uint32{})
		})
	}
	expect(!c.kernel("affine").Info().Params[1].ReadOnly, "a parameter that affine writes through is said to be read-only")
	mirror := c.kernel("mirror").Info()
	// Not every format keeps a required size.
	expect(mirror.GroupSize == [3]uint32{groupSize, 1, 1} || mirror.GroupSize == [3]uint32{}, "mirror requires the workgroup size %v", mirror.GroupSize)
	equal("mirror's shared memory", mirror.SharedBytes, 4*groupSize)
}

func executableBadSources(c *env) {
	for _, image := range [][]byte{nil, []byte("no kernel in any format"), []byte("\x7fELF\x02\x01\x01"), c.noise(4096)} {
		refused(errorOf(c.dev.Load(c.ctx, executable.Bytes(image))), hal.ErrMalformed, hal.ErrIncompatible)
	}
	refused(errorOf(c.dev.Load(c.ctx, executable.Source{})), hal.ErrInvalidArgument)
	if !c.dev.Accepts(hal.FormatGo) {
		refused(errorOf(c.dev.Load(c.ctx, executable.Go(goKernels()...))), hal.ErrIncompatible)
	}
}

// Code may be loaded where other code has just been unloaded.
func executableTwice(c *env) {
	counter, kept := c.words(0), c.kernel("tally")
	for range 3 {
		exe := c.load()
		c.wait(c.dispatch(c.queue, launch{must(exe.Function("tally")), single, []command.Arg{command.Buffer(counter)}}))
		ok(exe.Close())
	}
	c.wait(c.dispatch(c.queue, launch{kept, single, []command.Arg{command.Buffer(counter)}}))
	c.holdsWords(counter, 4)
}

// Each GPU and each executable has a variable of its own.
func executableGlobals(c *env) {
	for gpu := range c.info.GPUs {
		q, primes := c.newQueue(device.OnGPU(gpu)), must(c.kernels().Global("primes", gpu))
		c.holdsWords(primes, 2, 3, 5, 7)
		words := c.holding(bytesOf[uint32](1, 4, 9, 16), pinned)
		written := c.fill(q, part(primes, 4, 4), 11)
		c.wait(c.dispatch(q, c.launch("exchange", command.Groups(1).Size(4), command.Buffer(words)), written))
		c.holdsWords(words, 2, 11, 5, 7)
		c.holdsWords(primes, 1, 4, 9, 16)
	}
	other := c.load()
	primes := must(other.Global("primes", 0))
	c.holdsWords(primes, 2, 3, 5, 7)
	refused(errorOf(other.Global("no_such_variable", 0)), hal.ErrNotFound)
	refused(errorOf(other.Global("primes", len(c.info.GPUs))), hal.ErrOutOfRange)
	ok(other.Close())
	refused(errorOf(primes.Address()), hal.ErrClosed)
}
