package cts

import (
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/hal"
)

var transferCases = topic("transfer", inEveryForm([]testCase{
	{name: "fill-whole", run: fillWhole},
	{name: "fill-ranges", run: fillRanges},
	{name: "fill-odd-start", run: fillOddStart},
	{name: "update-ranges", run: updateRanges},
	{name: "update-large", run: updateLarge},
	{name: "copy-ranges", run: copyRanges},
	{name: "copy-between-memories", run: copyBetweenMemories},
	{name: "copy-within-buffer", run: copyWithinBuffer},
	{name: "copy-rect", run: copyRect},
	{name: "copy-rect-columns", run: copyRectColumns},
	{name: "large", run: transferLarge},
	{name: "subspans", run: transferSubspans},
	{name: "empty", run: transferEmpty},
	{name: "chain", run: transferChain},
}))

// span is a range of a buffer.
type span struct{ offset, length int64 }

func (s span) of(b *buffer.Buffer) *buffer.Buffer { return part(b, s.offset, s.length) }

func (s span) in(data []byte) []byte { return data[s.offset : s.offset+s.length] }

// layout places spans in one buffer, with bytes between them that nothing may touch.
type layout struct{ size int64 }

// place returns a new span that starts skew bytes past a multiple of 64.
func (l *layout) place(skew, length int64) span {
	const stride = 64
	s := span{l.size + stride + skew, length}
	l.size = (s.offset + length + 2*stride) / stride * stride
	return s
}

// The lengths lie around the widths that a driver moves at once, and the skews
// give every alignment up to 16.
var (
	lengths = []int64{1, 2, 3, 4, 5, 8, 10, 15, 16, 17, 31, 64, 255, 256, 1028, 4099}
	skews   = []int64{0, 1, 2, 4, 8}
)

// pattern is a fill's value, and its bytes.
type pattern struct {
	command.Pattern
	bytes []byte
}

func patternOf[T uint8 | uint16 | uint32](value T) pattern {
	return pattern{command.Repeat(value), bytesOf(value)}
}

func (p pattern) size() int64 { return int64(len(p.bytes)) }

func (p pattern) paint(data []byte) {
	for i := range data {
		data[i] = p.bytes[i%len(p.bytes)]
	}
}

func patterns() []pattern {
	return []pattern{patternOf(uint8(0xa7)), patternOf(uint16(0xbe11)), patternOf(uint32(0xc0ffee42))}
}

func fillWhole(c *env) {
	c.eachMemory(func(params buffer.Params) {
		for _, p := range patterns() {
			each([]int64{p.size(), 5 * p.size(), 1024}, func(size int64) {
				target, want := c.noisy(size, params)
				c.issue(buffers{target}, func(e command.Encoder, b buffers) { ok(e.Fill(c.ctx, b[0], p.Pattern)) })
				p.paint(want)
				c.holds(target, want)
			})
		}
	})
}

func fillRanges(c *env) {
	for _, p := range patterns() {
		var l layout
		var spans []span
		for _, skew := range skews {
			for _, length := range lengths {
				if skew%p.size() == 0 && length%p.size() == 0 {
					spans = append(spans, l.place(skew, length))
				}
			}
		}
		target, want := c.noisy(l.size, onDevice)
		c.issue(buffers{target}, func(e command.Encoder, b buffers) {
			for _, s := range spans {
				ok(e.Fill(c.ctx, s.of(b[0]), p.Pattern))
				p.paint(s.in(want))
			}
		})
		during(p.bytes, func() { c.holds(target, want) })
	}
}

// A fill that is split into a head, whole words and a tail easily loses its last byte.
func fillOddStart(c *env) {
	target := c.holding(make([]byte, 128), onDevice)
	c.issue(buffers{target}, func(e command.Encoder, b buffers) {
		ok(e.Fill(c.ctx, part(b[0], 1, 64), command.Repeat(uint8(0xff))))
	})
	c.holds(target, slices.Concat([]byte{0}, repeated(uint8(0xff), 64), make([]byte, 63)))
}

// updateSpans updates each span from a slice that the host overwrites at once.
func updateSpans(c *env, size int64, spans []span) {
	target, want := c.noisy(size, onDevice)
	c.issue(buffers{target}, func(e command.Encoder, b buffers) {
		for i, s := range spans {
			data := c.noise(s.length + int64(i%3))[i%3:]
			copy(s.in(want), data)
			ok(e.Update(c.ctx, s.of(b[0]), data))
			clear(data)
		}
	})
	c.holds(target, want)
}

func updateRanges(c *env) {
	updateSpans(c, 16, []span{{0, 16}})
	var l layout
	var spans []span
	for _, skew := range skews {
		for _, length := range lengths {
			spans = append(spans, l.place(skew, length))
		}
	}
	updateSpans(c, l.size, spans)
}

func updateLarge(c *env) {
	var l layout
	spans := []span{l.place(0, hal.MaxUpdateBytes), l.place(1, hal.MaxUpdateBytes+1), l.place(4, hal.MaxCommandBytes+37)}
	updateSpans(c, l.size, spans)
}

// move is a copy's two sides.
type move struct{ to, from span }

func copySpans(c *env, to, from buffer.Params, size int64, moves []move) {
	target, want := c.noisy(size, to)
	source, data := c.noisy(size, from)
	c.issue(buffers{target, source}, func(e command.Encoder, b buffers) {
		for _, m := range moves {
			ok(e.Copy(c.ctx, m.to.of(b[0]), m.from.of(b[1])))
			copy(m.to.in(want), m.from.in(data))
		}
	})
	c.holds(target, want)
	c.holds(source, data)
}

func copyRanges(c *env) {
	var l layout
	var moves []move
	for _, skew := range [][2]int64{{0, 0}, {8, 0}, {4, 8}, {1, 1}, {2, 7}} {
		for _, length := range lengths {
			moves = append(moves, move{to: l.place(skew[0], length), from: span{skew[1], length}})
		}
	}
	copySpans(c, onDevice, onDevice, l.size, moves)
}

func copyBetweenMemories(c *env) {
	const size = 1001
	c.eachMemory(func(to buffer.Params) {
		c.eachMemory(func(from buffer.Params) { copySpans(c, to, from, size, []move{{span{0, size}, span{0, size}}}) })
	})
}

func copyWithinBuffer(c *env) {
	both, want := c.noisy(400, onDevice)
	c.issue(buffers{both}, func(e command.Encoder, b buffers) {
		for _, m := range []move{{span{0, 99}, span{99, 99}}, {span{299, 101}, span{198, 101}}} {
			ok(e.Copy(c.ctx, m.to.of(b[0]), m.from.of(b[0])))
			copy(m.to.in(want), m.from.in(want))
		}
	})
	c.holds(both, want)
}

func copyRows(target, source []byte, r command.Rect) {
	for row := range r.Rows {
		copy(target[row*r.TargetPitch:], source[row*r.SourcePitch:][:r.Width])
	}
}

func copyRect(c *env) {
	each([]command.Rect{
		{Width: 1, Rows: 1, TargetPitch: 1, SourcePitch: 1},
		{Width: 1, Rows: 300, TargetPitch: 3, SourcePitch: 2},
		{Width: 13, Rows: 7, TargetPitch: 17, SourcePitch: 29},
		{Width: 64, Rows: 9, TargetPitch: 64, SourcePitch: 256},
		{Width: 48, Rows: 5, TargetPitch: 48, SourcePitch: 48},
		{Width: 1500, Rows: 3, TargetPitch: 2048, SourcePitch: 1504},
	}, func(r command.Rect) {
		each([]int64{0, 3}, func(skew int64) {
			// The source ends with its last row, not with that row's pitch.
			target, want := c.noisy(skew+r.Rows*r.TargetPitch+16, onDevice)
			source, data := c.noisy((r.Rows-1)*r.SourcePitch+r.Width, pinned)
			c.issue(buffers{target, source}, func(e command.Encoder, b buffers) {
				ok(e.CopyRect(c.ctx, part(b[0], skew, b[0].Len()-skew), b[1], r))
			})
			copyRows(want[skew:], data, r)
			c.holds(target, want)
		})
	})
}

// Two columns of one matrix do not overlap, though their extents do.
func copyRectColumns(c *env) {
	r := command.Rect{Width: 8, Rows: 10, TargetPitch: 32, SourcePitch: 32}
	matrix, want := c.noisy(320, onDevice)
	c.issue(buffers{matrix}, func(e command.Encoder, b buffers) { ok(e.CopyRect(c.ctx, part(b[0], 12, 308), b[0], r)) })
	copyRows(want[12:], want, r)
	c.holds(matrix, want)
}

func transferLarge(c *env) {
	const size = 1<<20 + 20
	target := c.allocate(2*size, onDevice)
	source, data := c.noisy(size, pinned)
	c.issue(buffers{target, source}, func(e command.Encoder, b buffers) {
		ok(e.Fill(c.ctx, part(b[0], 0, size), command.Repeat(uint32(0x01020304))))
		ok(e.Copy(c.ctx, part(b[0], size, size), b[1]))
	})
	c.holds(target, append(repeated(uint32(0x01020304), size), data...))
}

// The offsets of the allocation, a subspan, the binding and the command all add up.
func transferSubspans(c *env) {
	c.eachMemory(func(params buffer.Params) {
		whole, want := c.noisy(1024, params)
		source, data := c.noisy(256, params)
		c.issue(buffers{part(part(whole, 100, 900), 28, 512), part(source, 7, 200)}, func(e command.Encoder, b buffers) {
			ok(e.Fill(c.ctx, part(b[0], 4, 20), command.Repeat(uint16(0x1234))))
			ok(e.Update(c.ctx, part(b[0], 41, 100), []byte("only the start")))
			ok(e.Copy(c.ctx, part(part(b[0], 200, 300), 11, 50), part(b[1], 3, 50)))
		})
		copy(want[132:], repeated(uint16(0x1234), 20))
		copy(want[169:], "only the start")
		copy(want[339:], data[10:60])
		c.holds(whole, want)
	})
}

func transferEmpty(c *env) {
	target, want := c.noisy(64, onDevice)
	empty := c.allocate(0, onDevice)
	c.issue(buffers{target}, func(e command.Encoder, b buffers) {
		ok(e.Fill(c.ctx, part(b[0], 8, 0), command.Repeat(uint32(1))))
		ok(e.Fill(c.ctx, empty, command.Pattern{}))
		ok(e.Update(c.ctx, b[0], nil))
		ok(e.Copy(c.ctx, part(b[0], 64, 0), empty))
		ok(e.CopyRect(c.ctx, b[0], b[0], command.Rect{Width: 4, TargetPitch: 4, SourcePitch: 4}))
	})
	c.holds(target, want)
}

// Each step reads what the one before wrote, or overwrites what it read.
func transferChain(c *env) {
	const size = 4096
	data := c.noise(size / 2)
	scratch, result := c.allocate(size, onDevice), c.allocate(2*size, onDevice)
	c.issue(buffers{scratch, result}, func(e command.Encoder, b buffers) {
		ok(e.Fill(c.ctx, b[0], command.Repeat(uint8(1))))
		ok(e.Barrier(c.ctx))
		ok(e.Copy(c.ctx, part(b[1], 0, size), b[0]))
		ok(e.Barrier(c.ctx))
		ok(e.Update(c.ctx, b[0], data))
		ok(e.Barrier(c.ctx))
		ok(e.Copy(c.ctx, part(b[1], size, size), b[0]))
		ok(e.Barrier(c.ctx))
		ok(e.Fill(c.ctx, b[0], command.Pattern{}))
	})
	c.holds(result, slices.Concat(repeated(uint8(1), size), data, repeated(uint8(1), size/2)))
	c.holds(scratch, make([]byte, size))
}
