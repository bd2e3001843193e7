package corpus

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// The kernel behind rocrand_generate, from the library as Debian ships it.
func TestRocRANDPhilox(t *testing.T) {
	const (
		generate = "_ZN12rocrand_host6detailL15generate_kernelIj20uniform_distributionIjEEEvNS0_27philox4x32_10_device_engineEPT_mT0_"
		ones     = 0xffffffff
		count    = 1024
	)
	type engine struct {
		Counter, Result [4]uint32
		Key             [2]uint32
		_               [2]uint32
	}
	// The lines for philox4x32 with 10 rounds in Random123's kat_vectors.
	answers := []engine{
		{Result: [4]uint32{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
		{
			Counter: [4]uint32{ones, ones, ones, ones}, Key: [2]uint32{ones, ones},
			Result: [4]uint32{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd},
		},
		{
			Counter: [4]uint32{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, Key: [2]uint32{0xa4093822, 0x299f31d0},
			Result: [4]uint32{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1},
		},
	}
	on(t, gfx90a, func(r *rig) {
		exe, err := r.dev.Load(r.Context(), executable.File(testenv.RocRAND(r)))
		r.keep(exe, err)
		for _, answer := range answers {
			out := output[uint32](r, count)
			r.launch(exe, generate, command.Groups(1).Size(256),
				command.Bytes(layOut(r, engine{Counter: answer.Counter, Key: answer.Key})),
				command.Buffer(out), command.Value(uint64(count)), command.Value(uint8(0)))
			assert.Equal(r, answer.Result[:], download[uint32](r, out)[:4])
		}
	})
}
