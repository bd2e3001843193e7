package isa

import (
	"math"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/base/floats"
)

// channelType says what number the bits of a channel stand for. The values are gfx9's NFMT.
type channelType uint8

const (
	channelUnorm   channelType = iota // from 0 to 1
	channelSnorm                      // from -1 to 1
	channelUscaled                    // an integer, which is a float in a register
	channelSscaled
	channelUint
	channelSint
	_
	channelFloat
)

// Sets of channel types.
const (
	integerTypes = 1<<channelUint | 1<<channelSint
	normalTypes  = 1<<channelUnorm | 1<<channelSnorm
	fixedTypes   = integerTypes | normalTypes | 1<<channelUscaled | 1<<channelSscaled
	floatType    = 1 << channelFloat
)

// dataFormats lists the layouts of an element, in the order of gfx9's DFMT from 1 on.
// The widths start at the low bits. AMD's names, such as 10_11_11, start at the high ones.
var dataFormats = [...]struct {
	widths            []int
	types, gfx11Types uint64
}{
	{[]int{8}, fixedTypes, fixedTypes},
	{[]int{16}, fixedTypes | floatType, fixedTypes | floatType},
	{[]int{8, 8}, fixedTypes, fixedTypes},
	{[]int{32}, integerTypes | floatType, integerTypes | floatType},
	{[]int{16, 16}, fixedTypes | floatType, fixedTypes | floatType},
	{[]int{11, 11, 10}, fixedTypes | floatType, floatType},
	{[]int{10, 11, 11}, fixedTypes | floatType, floatType},
	{[]int{2, 10, 10, 10}, fixedTypes, integerTypes | normalTypes},
	{[]int{10, 10, 10, 2}, fixedTypes, fixedTypes},
	{[]int{8, 8, 8, 8}, fixedTypes, fixedTypes},
	{[]int{32, 32}, integerTypes | floatType, integerTypes | floatType},
	{[]int{16, 16, 16, 16}, fixedTypes | floatType, fixedTypes | floatType},
	{[]int{32, 32, 32}, integerTypes | floatType, integerTypes | floatType},
	{[]int{32, 32, 32, 32}, integerTypes | floatType, integerTypes | floatType},
}

// bufferFormat is the format of a buffer's elements.
type bufferFormat struct {
	widths []int // in bits, of each channel
	kind   channelType
}

// findBufferFormat decodes the number of a format. gfx9 has a field for the layout and one
// for the type. Later chips count the pairs that they have, from 1 on.
func findBufferFormat(layout chip.Generation, number uint32) (bufferFormat, bool) {
	count := uint32(0)
	for i, data := range dataFormats {
		for kind := range lanesOf(choose(layout >= chip.GFX11, data.gfx11Types, data.types)) {
			count++
			if number == choose(layout == chip.GFX9, uint32(kind<<4|(i+1)), count) {
				return bufferFormat{data.widths, channelType(kind)}, true
			}
		}
	}
	return bufferFormat{}, false
}

// size is that of an element, in bytes.
func (f bufferFormat) size() (size int) {
	for _, width := range f.widths {
		size += width
	}
	return size / 8
}

// inRegister returns the form that a channel has in the given number of bits of a register.
func (f bufferFormat) inRegister(width int) channel {
	return channel{width, choose(has(integerTypes, int(f.kind)), f.kind, channelFloat)}
}

// unpack converts each channel of an element.
func (f bufferFormat) unpack(element dwords, to channel) (channels dwords) {
	low := 0
	for i, width := range f.widths {
		channels[i] = to.convert(channel{width, f.kind}, element.get(low, width))
		low += width
	}
	return channels
}

// pack is the reverse of unpack.
func (f bufferFormat) pack(channels dwords, from channel) (element dwords) {
	low := 0
	for i, width := range f.widths {
		element.put(low, channel{width, f.kind}.convert(from, channels[i]))
		low += width
	}
	return element
}

// channel is one component of an element, in memory or in a register.
type channel struct {
	width int
	kind  channelType
}

// convert turns the bits of one channel into those of another. A value that is out of range saturates.
func (c channel) convert(from channel, bits uint32) uint32 {
	if c == from {
		return bits
	}
	narrowsFloat := from == channel{32, channelFloat}
	return c.encode(from.decode(bits), choose(narrowsFloat, floats.TowardZero, floats.NearestEven))
}

func (c channel) signed() bool {
	return c.kind == channelSnorm || c.kind == channelSscaled || c.kind == channelSint
}

// largest is the greatest integer that the channel's bits can hold.
func (c channel) largest() float64 { return float64(lowLanes(c.width - int(bit(c.signed())))) }

func (c channel) decode(bits uint32) float64 {
	integer := choose(c.signed(), float64(signExtend(bits, uint(c.width))), float64(bits))
	switch {
	case c.kind == channelUnorm, c.kind == channelSnorm:
		return max(integer/c.largest(), -1)
	case c.kind != channelFloat:
		return integer
	case c.width == 32:
		return floats.Single.Decode(bits)
	case c.width == 16:
		return floats.Half.Decode(bits)
	}
	return floats.Half.Decode(bits << (15 - c.width)) // a half with no sign and a shorter fraction
}

// encode rounds a 16-bit float as told, and all else to nearest even.
func (c channel) encode(x float64, halves floats.Rounding) uint32 {
	switch {
	case c.kind == channelFloat && c.width == 32:
		return floats.Single.Encode(x, floats.NearestEven)
	case c.kind == channelFloat && c.width == 16:
		return floats.Half.Encode(x, halves)
	case c.kind == channelFloat:
		return encodeUnsignedFloat(x, c.width-5)
	case math.IsNaN(x):
		return 0
	case c.kind == channelUint, c.kind == channelSint:
		x = min(max(x, choose(c.signed(), -c.largest()-1, 0)), c.largest())
	default: // hardware stores the scaled types as the normalized ones
		x = math.RoundToEven(min(max(x, choose(c.signed(), -1.0, 0)), 1) * c.largest())
	}
	return uint32(uint64(int64(x)) & lowLanes(c.width))
}

// encodeUnsignedFloat returns a float with no sign and 5 bits of exponent.
func encodeUnsignedFloat(x float64, fractionBits int) uint32 {
	const leastExponent = -14
	infinity := uint32(31) << fractionBits
	switch {
	case math.IsNaN(x):
		return infinity | 1<<(fractionBits-1)
	case math.IsInf(x, 1):
		return infinity
	case x <= 0:
		return 0
	}
	exponent := max(math.Ilogb(x), leastExponent)
	significand := uint32(math.RoundToEven(math.Ldexp(x, fractionBits-exponent)))
	return min(uint32(exponent-leastExponent)<<fractionBits+significand, infinity-1)
}
