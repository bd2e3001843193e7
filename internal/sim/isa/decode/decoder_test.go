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

func TestUnknownProcessor(t *testing.T) {
	_, err := New(chip.ByName("gfx803"))
	assert.ErrorContains(t, err, "gfx803")
}

// An instruction depends on its own words, on all of them, and on no others.
func FuzzDecode(f *testing.F) {
	for _, s := range samples {
		var words [MaxWords]uint32
		copy(words[:], s.words)
		f.Add(words[0], words[1], words[2])
	}
	var decoders []*Decoder
	for _, processor := range processors {
		d, err := New(chip.ByName(processor))
		require.NoError(f, err)
		decoders = append(decoders, d)
	}
	f.Fuzz(func(t *testing.T, first, second, third uint32) {
		words := []uint32{first, second, third}
		for _, d := range decoders {
			in, err := d.Decode(words)
			if err != nil {
				require.ErrorIs(t, err, ErrUnknown)
				continue
			}
			require.NotEmpty(t, in.Name)
			again, err := d.Decode(words[:in.Words])
			require.NoError(t, err)
			require.Equal(t, in, again)
			_, err = d.Decode(words[:in.Words-1])
			require.ErrorIs(t, err, ErrTruncated)
		}
	})
}
