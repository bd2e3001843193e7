package matrix

import (
	"math"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/base/floats"
)

// tile holds one element of each of 16 lines, as the assembly reads them.
type tile struct {
	values    [stripWidth]float32
	exponents [stripWidth][2]uint16     // only of rows: each twice, to be added to paired
	paired    [stripWidth / 2][2]uint16 // only of columns: those of lines i and i+8
}

// In a tile, an exponent is the upper half of a float32 that is two to that power, or of a zero,
// less exponentOffset. The sum of two is then their product's unit, or negative for a zero.
const exponentOffset = (127 + productBits) << 7 / 2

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
	// Each line is multiplied by its scale.
	scales [stripWidth]float32
	// These apply to the upper half of a float32, and are paired as in a tile. nan is a negative
	// zero if the type has no such number, and the others are magnitudes.
	nan, tooSmall, largest, minExponent [stripWidth / 2][2]uint16
}

func upperHalf(x float64) uint16 { return uint16(singleBits(x) >> 16) }

func (t Type) rebias() float32 {
	return float32(powerOfTwo(floats.Single.Bias() - t.format.Bias()))
}

func (t Type) unpacking(flush bool) *unpacking {
	u := new(unpacking)
	shift, mask, nonzero := 32-t.Bits(), uint32(math.MaxUint32), uint32(math.MaxUint32)
	switch t.kind {
	case unsigned:
		mask >>= shift
	case float:
		shift = 32 - 23 - (t.Bits() - t.format.FractionBits())
		mask = signBit | uint32(t.format.Sign()-1)<<(23-t.format.FractionBits())
	case signed: // the shift extends it
	}
	if flush {
		nonzero = exponentMask
	}
	for i := range u.shift {
		u.shift[i], u.mask[i], u.nonzero[i] = uint32(shift), mask, nonzero
	}
	nan, tooSmall := uint16(1), upperHalf(smallestFactor)-1
	if t.IsFloat() && math.IsNaN(t.format.Decode(uint32(t.format.Sign()))) {
		nan = signBit >> 16
	}
	if t == F32 { // the host's fused multiply-add is right for small values too
		tooSmall = 0
	}
	for i := range u.nan {
		u.nan[i], u.tooSmall[i] = [2]uint16{nan, nan}, [2]uint16{tooSmall, tooSmall}
	}
	for line := 0; t.IsFloat() && line < stripWidth; line++ {
		u.setScale(line, 1, t.format.Largest(), powerOfTwo(t.minExponent()))
	}
	return u
}

// setScale sets the scale of a line, whose type has the given largest and smallest normal values.
func (u *unpacking) setScale(line int, scale, largest, smallest float64) {
	u.scales[line] = float32(scale)
	u.largest[line%8][line/8] = min(upperHalf(scale*largest), upperHalf(factorLimit)-1)
	u.minExponent[line%8][line/8] = upperHalf(scale * smallest)
}

// vectorInput unpacks A or B with the assembly.
type vectorInput struct {
	unpack unpackRoutine
	Input
	Type
	chunks            []chunk    // nil if the assembly cannot read the type
	keeping, flushing *unpacking // apart, which aligns them
}

func (p *Product) planInput(t Type, in Input, negate [2]bool, withExponents unpackRoutine) vectorInput {
	if 32%t.Bits() != 0 || t == XF32 {
		return vectorInput{}
	}
	v := vectorInput{unpack: withExponents, Input: in, Type: t, keeping: t.unpacking(false), flushing: t.unpacking(true)}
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
	how := v.keeping
	if flush {
		how = v.flushing
	}
	return v.unpack(&t[0], &registers[0], v.chunks, how)
}

// loadScaled is load with scales. how is temporary storage.
func (v *vectorInput) loadScaled(t *tiles, registers []uint32, scales *[Lanes]uint8, how *unpacking) bool {
	const lowest = -70 // takes any element out of range, but none to zero
	largest, smallest := v.format.Largest(), powerOfTwo(v.minExponent())
	*how = *v.keeping
	for first := 0; first < len(v.chunks); first += ScaleDepth {
		for line, scale := range scales[first%v.Depth/ScaleDepth*v.Lines+first/v.Depth*stripWidth:][:stripWidth] {
			x := powerOfTwo(max(int(scale)-floats.E8M0.Bias(), lowest))
			if x*smallest >= factorLimit {
				return false
			}
			how.setScale(line, x, largest, smallest)
		}
		if !v.unpack(&t[first], &registers[0], v.chunks[first:first+ScaleDepth], how) {
			return false
		}
	}
	return true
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
			exponent -= exponentOffset
			row[k].values[i], row[k].exponents[i], row[k].paired[i%8][i/8] = float32(f.value), [2]uint16{exponent, exponent}, exponent
		}
	}
	return true
}
