package decode

import "github.com/gohal/gohal/internal/amd/chip"

// generation says how the chips of one generation encode instructions.
type generation struct {
	encodings []encoding // the first that matches wins
	graphics  []prefix   // the formats that are not decoded
	// swapsM0AndNull is set if those two operands have each other's numbers.
	swapsM0AndNull bool
	// waitcnt unpacks the immediate of s_waitcnt.
	waitcnt func(imm uint32) (vmcnt, lgkmcnt uint32)
}

func generationOf(c chip.Chip) (generation, bool) {
	switch {
	case c.ISA == nil:
	case c.Generation == chip.GFX9:
		return generation{encodings: gfx9Encodings(c.ISA), graphics: gfx9Graphics, waitcnt: waitcnt9}, true
	case c.Generation == chip.GFX10:
		return generation{encodings: gfx10Encodings(), graphics: gfx10Graphics, waitcnt: waitcnt10}, true
	case c.Generation == chip.GFX11:
		return generation{encodings: gfx11Encodings(), graphics: gfx11Graphics, swapsM0AndNull: true, waitcnt: waitcnt11}, true
	case c.Generation == chip.GFX12:
		return generation{encodings: gfx12Encodings(), graphics: gfx12Graphics, swapsM0AndNull: true}, true
	}
	return generation{}, false
}

// encodingOf returns the encoding of the instruction that starts with word, or nil.
func (g *generation) encodingOf(word uint32) *encoding {
	for i := range g.encodings {
		if e := &g.encodings[i]; word&e.mask == e.match {
			return e
		}
	}
	return nil
}

func commonEncodings() []encoding {
	return []encoding{
		{SOP1, 0xff800000, 0xbe800000, field{8, 8}, 1, (*reader).sop1},
		{SOPC, 0xff800000, 0xbf000000, field{16, 7}, 1, (*reader).sopc},
		{SOPP, 0xff800000, 0xbf800000, field{16, 7}, 1, (*reader).sopp},
		{SOPK, 0xf0000000, 0xb0000000, field{23, 5}, 1, (*reader).sopk},
		{SOP2, 0xc0000000, 0x80000000, field{23, 7}, 1, (*reader).sop2},
		{VOP1, 0xfe000000, 0x7e000000, field{9, 8}, 1, (*reader).vop1},
		{VOPC, 0xfe000000, 0x7c000000, field{17, 8}, 1, (*reader).vopc},
		{VOP2, 0x80000000, 0x00000000, field{25, 6}, 1, (*reader).vop2},
	}
}

func gfx9Encodings(isa *chip.ISA) []encoding {
	encodings := commonEncodings()
	if isa.ScaledMFMA {
		encodings = append(encodings, encoding{VOP3PX2, 0xffff0000, 0xd3ac0000, field{80, 7}, 4, (*reader).vop3px2})
	}
	return append(encodings, []encoding{
		{SMEM, 0xfc000000, 0xc0000000, field{18, 8}, 2, (*reader).smem9},
		{VOP3P, 0xff800000, 0xd3800000, field{16, 7}, 2, (*reader).vop3p},
		{VOP3, 0xfc000000, 0xd0000000, field{16, 10}, 2, (*reader).vop3},
		{DS, 0xfc000000, 0xd8000000, field{17, 8}, 2, (*reader).ds9},
		{FLAT, 0xfc00c000, 0xdc000000, field{18, 7}, 2, (*reader).flat9},
		{SCRATCH, 0xfc00c000, 0xdc004000, field{18, 7}, 2, (*reader).flat9},
		{GLOBAL, 0xfc00c000, 0xdc008000, field{18, 7}, 2, (*reader).flat9},
		{MUBUF, 0xfc000000, 0xe0000000, field{18, 7}, 2, (*reader).mubuf9},
		{MTBUF, 0xfc000000, 0xe8000000, field{15, 4}, 2, (*reader).mtbuf9},
	}...)
}

func gfx10Encodings() []encoding {
	return append(commonEncodings(), []encoding{
		{SMEM, 0xfc000000, 0xf4000000, field{18, 8}, 2, (*reader).smem10},
		{VOP3P, 0xff000000, 0xcc000000, field{16, 7}, 2, (*reader).vop3p},
		{VOP3, 0xfc000000, 0xd4000000, field{16, 10}, 2, (*reader).vop3},
		{DS, 0xfc000000, 0xd8000000, field{18, 8}, 2, (*reader).ds10},
		{FLAT, 0xfc00c000, 0xdc000000, field{18, 7}, 2, (*reader).flat10},
		{SCRATCH, 0xfc00c000, 0xdc004000, field{18, 7}, 2, (*reader).flat10},
		{GLOBAL, 0xfc00c000, 0xdc008000, field{18, 7}, 2, (*reader).flat10},
		{MUBUF, 0xfc000000, 0xe0000000, field{18, 8}, 2, (*reader).mubuf10},
		{MTBUF, 0xfc000000, 0xe8000000, field{16, 3}, 2, (*reader).mtbuf10},
	}...)
}

func gfx11Encodings() []encoding {
	return append(commonEncodings(), []encoding{
		{SMEM, 0xfc000000, 0xf4000000, field{18, 8}, 2, (*reader).smem11},
		{VOP3P, 0xff000000, 0xcc000000, field{16, 7}, 2, (*reader).vop3p},
		{VOP3, 0xfc000000, 0xd4000000, field{16, 10}, 2, (*reader).vop3},
		{VOPD, 0xfc000000, 0xc8000000, field{17, 5}, 2, (*reader).vopd},
		{DS, 0xfc000000, 0xd8000000, field{18, 8}, 2, (*reader).ds10},
		{FLAT, 0xfc030000, 0xdc000000, field{18, 7}, 2, (*reader).flat11},
		{SCRATCH, 0xfc030000, 0xdc010000, field{18, 7}, 2, (*reader).flat11},
		{GLOBAL, 0xfc030000, 0xdc020000, field{18, 7}, 2, (*reader).flat11},
		{MUBUF, 0xfc000000, 0xe0000000, field{18, 8}, 2, (*reader).mubuf11},
		{MTBUF, 0xfc000000, 0xe8000000, field{15, 4}, 2, (*reader).mtbuf11},
	}...)
}

func gfx12Encodings() []encoding {
	return append(commonEncodings(), []encoding{
		{SMEM, 0xfc000000, 0xf4000000, field{13, 6}, 2, (*reader).smem12},
		{VOP3P, 0xff000000, 0xcc000000, field{16, 7}, 2, (*reader).vop3p},
		{VOP3, 0xfc000000, 0xd4000000, field{16, 10}, 2, (*reader).vop3},
		{VOPD, 0xfc000000, 0xc8000000, field{17, 5}, 2, (*reader).vopd},
		{DS, 0xfc000000, 0xd8000000, field{18, 8}, 2, (*reader).ds},
		{FLAT, 0xff000000, 0xec000000, field{14, 8}, 3, (*reader).flat12},
		{SCRATCH, 0xff000000, 0xed000000, field{14, 8}, 3, (*reader).flat12},
		{GLOBAL, 0xff000000, 0xee000000, field{14, 8}, 3, (*reader).flat12},
		{MUBUF, 0xfc200000, 0xc4000000, field{14, 7}, 3, (*reader).buffer12},
		{MTBUF, 0xfc200000, 0xc4200000, field{14, 7}, 3, (*reader).buffer12},
	}...)
}
