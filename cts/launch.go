package cts

import (
	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
)

func (c *env) source() executable.Source {
	if c.config.Kernels != nil {
		return must(c.config.Kernels(c.dev))
	}
	return must(BuiltinKernels(c.dev))
}

// load loads the suite's kernels anew.
func (c *env) load() *executable.Executable { return own(c, must(c.dev.Load(c.ctx, c.source()))) }

func (c *env) kernel(name string) *executable.Function {
	return must(c.kernels().FunctionContext(c.ctx, name))
}

// launch is a dispatch that is ready to be issued.
type launch struct {
	function *executable.Function
	grid     command.Grid
	args     []command.Arg
}

func (c *env) launch(kernel string, grid command.Grid, args ...command.Arg) launch {
	return launch{c.kernel(kernel), grid, args}
}

// over returns a grid of at least that many work-items.
func over(items int64) command.Grid { return command.Cover(int(items), groupSize) }

// single is a grid of one work-item.
var single = command.Groups(1).Size(1)

// affine sets each word of out to that of in, times scale, plus offset.
func (c *env) affine(out, in *buffer.Buffer, scale, offset uint32) launch {
	count := out.Len() / 4
	return c.launch("affine", over(count),
		command.Buffer(in.ReadOnly()), command.Buffer(out), command.Value(scale), command.Value(offset), command.Value(uint32(count)))
}

func affined(data []byte, scale, offset uint32) []byte {
	return mapWords(data, func(x uint32) uint32 { return x*scale + offset })
}

// invert sets count bytes of out to the complement of those of in.
func (c *env) invert(out, in command.Arg, count int64) launch {
	return c.launch("invert", over(count), in, out, command.Value(uint32(count)))
}

// slowRounds makes stir outlast a submission on any device, and still take an
// interpreter only milliseconds.
const slowRounds = 5000

// slow sets the first word of out to slowly of that of in, late.
func (c *env) slow(out, in *buffer.Buffer) launch {
	return c.launch("stir", single, command.Buffer(in.ReadOnly()), command.Buffer(out), command.Value(uint32(slowRounds)))
}

func slowly(x uint32) uint32 { return stirred(x, slowRounds) }

// tally adds the grid's number of workgroups to the first word of counter.
func (c *env) tally(counter *buffer.Buffer, grid command.Grid) launch {
	return c.launch("tally", grid, command.Buffer(counter))
}

// encode issues l to a stream or a recorder.
func (c *env) encode(e command.Encoder, l launch) error {
	return e.Dispatch(c.ctx, l.function, l.grid, l.args...)
}
