package matrix

import (
	"math"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/base/floats"
)

// tile holds one element of each of 16 lines, as the assembly reads them. An exponent
// is the upper half of a float32 that is two to that power, or 0 for a zero.
type tile struct {
	values    [stripWidth]float32
	exponents [stripWidth][2]uint16     // each twice, to be added to paired
	paired    [stripWidth / 2][2]uint16 // those of lines i and i+8
}

const tileSize = 160

// tiles holds A or B. The tiles of 16 lines follow each other, in the order of their products.
type tiles [maxElements / stripWidth]tile

// unpackRoutine fills a tile from each chunk, and reports whether all elements are in range.
type unpackRoutine func(tiles *tile, registers *uint32, chunks []chunk, how *unpacking) bool

// chunk locates the elements of a tile.
type chunk struct {
	offset uint32  // of their words, in bytes
	shift  uint32  // moves them to the top of their words
	scale  float32 // makes up for the bias of their exponent, and may negate them
}

// unpacking holds the constants that convert a type, each repeated to fill a register of the host.
type unpacking struct {
	// A signed shift to the right and a mask move an element from the top of a word into the
	// fields of a float32, or extend an integer.
	shift, mask [8]uint32
	// The result is a zero unless it has one of these bits.
	nonzero [8]uint32
	// These apply to the upper half of a float32. All but nan are magnitudes.
	nan, smallest, largest, minExponent [16]uint16
}

func upperHalf(x float64) uint16 { return uint16(singleBits(x) >> 16) }

func (t Type) rebias() float32 {
	return float32(powerOfTwo(floats.Single.Bias() - t.format.Bias()))
}

func (t Type) unpacking(flush bool) (u unpacking) {
	shift, mask, nonzero := 32-t.Bits(), uint32(math.MaxUint32), uint32(math.MaxUint32)
	switch t.kind {
	case unsigned:
		mask >>= shift
	case float:
		shift = 32 - 23 - (t.Bits() - t.format.FractionBits())
		mask = signBit | uint32(t.format.Sign()-1)<<(23-t.format.FractionBits())
	case signed:
	}
	if flush {
		nonzero = exponentMask
	}
	for i := range u.shift {
		u.shift[i], u.mask[i], u.nonzero[i] = uint32(shift), mask, nonzero
	}
	if !t.IsFloat() {
		return u
	}
	nan, smallest, largest := uint16(math.MaxUint16), upperHalf(smallestFactor), min(upperHalf(t.format.Largest()), upperHalf(factorLimit)-1)
	if math.IsNaN(t.format.Decode(uint32(t.format.Sign()))) {
		nan = signBit >> 16
	}
	if t == F32 { // the host's fused multiply-add is right for small values too
		smallest = 0
	}
	for i := range u.nan {
		u.nan[i], u.smallest[i], u.largest[i], u.minExponent[i] = nan, smallest, largest, upperHalf(powerOfTwo(t.minExponent()))
	}
	return u
}

// vectorInput unpacks A or B with the assembly.
type vectorInput struct {
	unpack            unpackRoutine
	chunks            []chunk // nil if the assembly cannot read the type
	keeping, flushing unpacking
}

func (p *Product) planInput(t Type, in Input, negate [2]bool) vectorInput {
	if 32%t.Bits() != 0 || t == XF32 {
		return vectorInput{}
	}
	v := vectorInput{unpack: routines.unpackWithExponents, keeping: t.unpacking(false), flushing: t.unpacking(true)}
	if !t.IsFloat() {
		v.unpack = routines.unpackIntegers
	} else if p.Adder == chip.SequentialAdder || p.Adder == chip.PairwiseAdder {
		v.unpack = routines.unpackValues
	}
	for line := 0; line < in.Lines; line += stripWidth {
		for k := range in.Depth {
			place := in.Locate(line, k)
			low := place.Index * t.Bits()
			c := chunk{offset: uint32(4 * (low/32*Lanes + place.Lane)), shift: uint32(32 - t.Bits() - low%32), scale: t.rebias()}
			if negate[k%2] {
				c.scale = -c.scale
			}
			v.chunks = append(v.chunks, c)
		}
	}
	return v
}

func (v *vectorInput) load(t *tiles, registers []uint32, flush bool) bool {
	how := &v.keeping
	if flush {
		how = &v.flushing
	}
	return v.unpack(&t[0], &registers[0], v.chunks, how)
}

// fill does the work of an unpackRoutine, with factors that have been decoded.
func (in Input) fill(t *tiles, factors *[maxElements]factor) bool {
	smallest, limit := exponentOf(smallestFactor), exponentOf(factorLimit)
	for line := range in.Lines {
		i, row := line%stripWidth, t[line/stripWidth*in.Depth:]
		for k, f := range factors[line*in.Depth:][:in.Depth] {
			var exponent uint16
			if f.value != 0 {
				if exponentOf(f.value) < smallest || f.exponent >= limit {
					return false
				}
				exponent = upperHalf(powerOfTwo(f.exponent))
			}
			row[k].values[i], row[k].exponents[i], row[k].paired[i%8][i/8] = float32(f.value), [2]uint16{exponent, exponent}, exponent
		}
	}
	return true
}
