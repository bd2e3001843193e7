package isa

import (
	"sync"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// decoders holds one decoder for each chip, shared by all processors.
var decoders = struct {
	sync.Mutex
	byChip map[string]func() (*decode.Decoder, error)
}{byChip: map[string]func() (*decode.Decoder, error){}}

// lazyDecoder returns a function that makes the chip's decoder on first use, so
// that a GPU which runs no kernel never reads its opcode table.
func lazyDecoder(c chip.Chip) func() (*decode.Decoder, error) {
	decoders.Lock()
	defer decoders.Unlock()
	if decoders.byChip[c.Name] == nil {
		decoders.byChip[c.Name] = sync.OnceValues(func() (*decode.Decoder, error) { return decode.New(c) })
	}
	return decoders.byChip[c.Name]
}
