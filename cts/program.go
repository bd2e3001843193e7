package cts

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"io"
	"runtime"
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program"
	_ "github.com/gohal/gohal/program/cpu" // for the local driver
	"github.com/gohal/gohal/semaphore"
)

// These are all the chips that both IREE and the amdgpu driver know, and the two commonest of RDNA 2.
//go:generate go run ../internal/devtools/programgen -targets amdgpu:gfx908,amdgpu:gfx90a,amdgpu:gfx942,amdgpu:gfx950,amdgpu:gfx1030~gfx1100,amdgpu:gfx1031~gfx1100,amdgpu:gfx1100,amdgpu:gfx1101,amdgpu:gfx1103,amdgpu:gfx1150,amdgpu:gfx1151,amdgpu:gfx1200,amdgpu:gfx1201,amdgpu:gfx1250 -o {name}.amdgpu.vmfb programs/cts.mlir
//go:generate go run ../internal/devtools/programgen -targets cuda:sm_60 -o {name}.cuda.vmfb programs/cts.mlir
//go:generate go run ../internal/devtools/programgen -targets local:x86_64,local:aarch64 -o {name}.local.vmfb programs/cts.mlir

var (
	//go:embed programs/cts.amdgpu.vmfb
	amdgpuProgram string
	//go:embed programs/cts.cuda.vmfb
	cudaProgram string
	//go:embed programs/cts.local.vmfb
	localProgram string
)

var programCases = topic("program", []testCase{
	{name: "dynamic-shape", run: programDynamicShape, program: true},
	{name: "weights", run: programWeights, program: true},
	{name: "state", run: programState, program: true},
	{name: "cancel", run: programCancel, program: true},
	{name: "fences", run: programFences, program: true},
})

// programFor returns the suite's program with code that d accepts, if there is one.
func programFor(d *device.Device) (source executable.Source, found bool) {
	if d.Accepts(hal.FormatGo) {
		return embedded("cts.local.vmfb", localProgram), runtime.GOOS == "linux" && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64")
	}
	accepted := func(t program.Target) bool { return d.Accepts(t.Format) }
	for _, source := range []executable.Source{embedded("cts.cuda.vmfb", cudaProgram), embedded("cts.amdgpu.vmfb", amdgpuProgram)} {
		if slices.ContainsFunc(must(program.Inspect(source)).Devices[0].Targets, accepted) {
			return source, true
		}
	}
	return executable.Source{}, false
}

// programItems is the length of the program's weight, and of its state.
const programItems = 256

// gain is the program's one weight.
type gain []uint32

func (g gain) Reader(string) (*io.SectionReader, error) {
	data := bytesOf(g...)
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil
}

// times returns the products with x.
func (g gain) times(x []uint32) []uint32 {
	products := make([]uint32, len(g))
	for i := range products {
		products[i] = g[i] * x[i]
	}
	return products
}

// accumulate returns the state that follows total.
func (g gain) accumulate(total, x []uint32) []uint32 {
	sums := slices.Clone(total)
	for i := range sums {
		sums[i] += x[i]
	}
	return g.times(sums)
}

// series returns count odd numbers, which stay odd, and so never zero, when they are multiplied.
func series(first uint32, count int) []uint32 {
	values := make([]uint32, count)
	for i := range values {
		values[i] = 2*(first+uint32(i)) + 1
	}
	return values
}

func (c *env) loadProgram(g gain) *program.Program {
	source, _ := programFor(c.dev)
	return own(c, must(program.Load(c.ctx, c.dev, source, program.WithWeights("cts", g))))
}

func (c *env) vector(values []uint32) *buffer.Tensor {
	return own(c, must(device.UploadTensor(c.ctx, c.dev, values, len(values))))
}

// returns calls a function, and checks the vector that it returns.
func (c *env) returns(p *program.Program, function string, x *buffer.Tensor, want []uint32) *buffer.Tensor {
	y := own(c, must(p.Call(c.ctx, function, x))).Tensor(0)
	equal("the result's shape", y.Shape(), []int{len(want)})
	c.holdsWords(y.Buffer(), want...)
	return y
}

func programDynamicShape(c *env) {
	p := c.loadProgram(series(0, programItems))
	each([]int{1, 0, 1001, 7}, func(count int) {
		x := series(5, count)
		twice := make([]uint32, count)
		for i := range twice {
			twice[i] = 2 * x[i]
		}
		c.returns(p, "sandwich$dynamic", c.vector(x), slices.Concat(x, twice, x))
	})
}

func programWeights(c *env) {
	first, second, x := gain(series(1, programItems)), gain(series(1000, programItems)), series(7, programItems)
	p, q := c.loadProgram(first), c.loadProgram(second)
	y := c.returns(p, "amplify", c.vector(x), first.times(x))
	ok(p.Close())
	c.returns(q, "amplify", y, second.times(first.times(x)))
}

func programState(c *env) {
	g := gain(series(1, programItems))
	p, total := c.loadProgram(g), slices.Repeat([]uint32{1}, programItems)
	for turn := range uint32(4) {
		x := series(turn, programItems)
		total = g.accumulate(total, x)
		c.returns(p, "accumulate", c.vector(x), total)
		refused(errorOf(p.Call(c.ctx, "accumulate", c.vector(x[1:]))), hal.ErrInvalidArgument)
	}
}

// Eight calls wait behind one that has not started, and one of them gives up.
func programCancel(c *env) {
	const callers = 8
	g, values, gate := gain(series(1, programItems)), series(7, programItems), point()
	p, x := c.loadProgram(g), c.vector(values)
	results, _, err := p.CallAsync(c.ctx, semaphore.Fence{gate}, "accumulate", x)
	ok(errors.Join(err, results.Close()))
	ended := make(chan error, callers)
	for range callers - 1 {
		c.spawn(func() {
			results, err := p.Call(c.ctx, "accumulate", x)
			ended <- errors.Join(err, results.Close())
		})
	}
	refused(errorOf(p.Call(c.briefly(), "accumulate", x)), context.DeadlineExceeded)
	signal(gate)
	for range callers - 1 {
		ok(receive(c, ended))
	}
	total := slices.Repeat([]uint32{1}, programItems)
	for range callers + 1 { // the first, the seven that waited, and the next
		total = g.accumulate(total, values)
	}
	c.returns(p, "accumulate", x, total)
}

// A stream writes the argument of one call, whose result goes to a second.
func programFences(c *env) {
	g, values := gain(series(1, programItems)), series(7, programItems)
	p, s, x, gate := c.loadProgram(g), c.newStream(), c.vector(make([]uint32, programItems)), point()
	amplify := func(x *buffer.Tensor, wait ...semaphore.Point) (*buffer.Tensor, semaphore.Fence) {
		results, done, err := p.CallAsync(c.ctx, wait, "amplify", x)
		ok(err)
		return own(c, results).Tensor(0), done
	}
	ok(errors.Join(s.Wait(c.ctx, gate), s.Update(c.ctx, x.Buffer(), bytesOf(values...))))
	y, first := amplify(x, must(s.Mark(c.ctx)))
	z, second := amplify(y, first...)
	expect(!must(second.Reached()), "a call ended before the fence that it waits for")
	signal(gate)
	c.wait(second...)
	c.holdsWords(z.Buffer(), g.times(g.times(values))...)

	broken := point()
	_, failed := amplify(x, broken)
	broken.Semaphore.Fail(errBroken)
	refused(failed.Wait(c.ctx), errBroken)
}
