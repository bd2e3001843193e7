package decode

import "github.com/gohal/gohal/internal/amd/chip"

// generation says how the chips of one generation encode instructions.
type generation struct {
	encodings []encoding // the first that matches wins
	// firstLongOnly is the first VOP3 opcode that has no VOP1, VOP2 or VOPC encoding too.
	firstLongOnly uint32
	// swapsM0AndNull is set if those two operands have each other's numbers.
	swapsM0AndNull bool
}

func generationOf(g chip.Generation) (generation, bool) {
	switch g {
	case chip.GFX9:
		return generation{encodings: gfx9Encodings(), firstLongOnly: 0x1c0}, true
	case chip.GFX11:
		return generation{encodings: gfx11Encodings(), firstLongOnly: 0x200, swapsM0AndNull: true}, true
	}
	return generation{}, false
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

func gfx9Encodings() []encoding {
	return append(commonEncodings(), []encoding{
		{SMEM, 0xfc000000, 0xc0000000, field{18, 8}, 2, (*reader).smem9},
		{VOP3P, 0xff800000, 0xd3800000, field{16, 7}, 2, (*reader).vop3p},
		{VOP3, 0xfc000000, 0xd0000000, field{16, 10}, 2, (*reader).vop3},
		{DS, 0xfc000000, 0xd8000000, field{17, 8}, 2, (*reader).ds9},
		{FLAT, 0xfc00c000, 0xdc000000, field{18, 7}, 2, (*reader).flat9},
		{SCRATCH, 0xfc00c000, 0xdc004000, field{18, 7}, 2, (*reader).flat9},
		{GLOBAL, 0xfc00c000, 0xdc008000, field{18, 7}, 2, (*reader).flat9},
		{MUBUF, 0xfc000000, 0xe0000000, field{18, 7}, 2, (*reader).mubuf9},
	}...)
}

func gfx11Encodings() []encoding {
	return append(commonEncodings(), []encoding{
		{SMEM, 0xfc000000, 0xf4000000, field{18, 8}, 2, (*reader).smem11},
		{VOP3P, 0xff000000, 0xcc000000, field{16, 7}, 2, (*reader).vop3p},
		{VOP3, 0xfc000000, 0xd4000000, field{16, 10}, 2, (*reader).vop3},
		{VOPD, 0xfc000000, 0xc8000000, field{17, 5}, 2, (*reader).vopd},
		{DS, 0xfc000000, 0xd8000000, field{18, 8}, 2, (*reader).ds11},
		{FLAT, 0xfc030000, 0xdc000000, field{18, 7}, 2, (*reader).flat11},
		{SCRATCH, 0xfc030000, 0xdc010000, field{18, 7}, 2, (*reader).flat11},
		{GLOBAL, 0xfc030000, 0xdc020000, field{18, 7}, 2, (*reader).flat11},
		{MUBUF, 0xfc000000, 0xe0000000, field{18, 8}, 2, (*reader).mubuf11},
	}...)
}
