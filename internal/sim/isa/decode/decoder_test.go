package decode

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
)

// samples are llvm-mc's encodings of one instruction for each way of finding the length.
var samples = []struct {
	processor, name string
	words           []uint32
}{
	{"gfx90a", "s_endpgm", []uint32{0xbf810000}},
	{"gfx90a", "s_mov_b32", []uint32{0xbe8000ff, 0x12345678}},
	{"gfx90a", "s_setreg_imm32_b32", []uint32{0xba000801, 1}},
	{"gfx90a", "v_madak_f32", []uint32{0x30000501, 0x41200000}},
	{"gfx942", "v_fmaak_f32", []uint32{0x30000501, 0x41200000}},
	{"gfx942", "v_mov_b32", []uint32{0x7e0002f9, 0x00061501}},
	{"gfx942", "v_mov_b32", []uint32{0x7e0002fa, 0xff014001}},
	{"gfx1100", "v_add3_u32", []uint32{0xd6550000, 0x03fe0501, 0x12345678}},
	{"gfx1100", "v_add3_u32", []uint32{0xd6550000, 0x040e04fa, 0xff014001}},
	{"gfx1100", "v_dual_mov_b32", []uint32{0xca100101, 0x000000ff, 0x12345678}},
	{"gfx1100", "s_sendmsg_rtn_b32", []uint32{0xbe804cff}},
	{"gfx950", "v_mfma_scale_f32_16x16x128_f8f6f4", []uint32{0xd3ac0000, 0x00022b14, 0xd3ad0800, 0x04021904}},
	{"gfx1151", "s_fmamk_f32", []uint32{0xa3000201, 0x41200000}},
	{"gfx1201", "global_load_b32", []uint32{0xee05007c, 0, 0}},
}

func TestLengths(t *testing.T) {
	for _, s := range samples {
		d, err := New(chip.ByName(s.processor))
		require.NoError(t, err)
		in, err := d.Decode(s.words)
		require.NoError(t, err, s.name)
		assert.Equal(t, s.name, in.Name)
		assert.Equal(t, len(s.words), in.Words, s.name)
		_, err = d.Decode(s.words[:len(s.words)-1])
		assert.ErrorIs(t, err, ErrTruncated, s.name)
	}
}

func TestGraphicsIsToldFromNonsense(t *testing.T) {
	for _, processor := range processors {
		d, err := New(chip.ByName(processor))
		require.NoError(t, err)
		_, err = d.Decode([]uint32{0xfc000000, 0, 0})
		assert.ErrorIs(t, err, ErrUnknown)
	}
	// Each chip assembles some of these.
	const source = `
		image_load v0, v[0:1], s[0:7] dmask:1
		image_load v0, v1, s[0:7] dmask:1 dim:SQ_RSRC_IMG_1D
		image_sample v0, v1, s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_1D
		exp mrt0 v0, v0, v0, v0
		v_interp_p1_f32 v0, v1, attr0.x
		v_interp_p10_f32 v0, v1, v2, v3
		lds_param_load v0, attr0.x`
	for processor, count := range map[string]int{"gfx90a": 1, "gfx1030": 4, "gfx1100": 5, "gfx1201": 5} {
		d, err := New(chip.ByName(processor))
		require.NoError(t, err)
		listing := llvmMC(t, processor, "-assemble", []byte(source))
		require.Len(t, listing, count, processor)
		for _, l := range listing {
			_, err := d.Decode(l.words)
			assert.ErrorIs(t, err, ErrGraphics, "%s: %s", processor, l.text)
		}
	}
}

func TestUnknownProcessor(t *testing.T) {
	_, err := New(chip.ByName("gfx803"))
	assert.ErrorContains(t, err, "gfx803")
}

// An instruction depends on its own words, on all of them, and on no others.
func FuzzDecode(f *testing.F) {
	for _, s := range samples {
		var words [MaxWords]uint32
		copy(words[:], s.words)
		f.Add(words[0], words[1], words[2], words[3])
	}
	var decoders []*Decoder
	for _, processor := range processors {
		d, err := New(chip.ByName(processor))
		require.NoError(f, err)
		decoders = append(decoders, d)
	}
	f.Fuzz(func(t *testing.T, first, second, third, fourth uint32) {
		words := []uint32{first, second, third, fourth}
		for _, d := range decoders {
			in, err := d.Decode(words)
			if err != nil {
				require.NotErrorIs(t, err, ErrTruncated)
				continue
			}
			require.NotEmpty(t, in.Name)
			for _, u := range d.Operands(&in, 64) {
				require.Positive(t, u.Count)
			}
			again, err := d.Decode(words[:in.Words])
			require.NoError(t, err)
			require.Equal(t, in, again)
			_, err = d.Decode(words[:in.Words-1])
			require.ErrorIs(t, err, ErrTruncated)
		}
	})
}
