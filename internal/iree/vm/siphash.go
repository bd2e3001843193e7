package vm

import (
	"encoding/binary"
	"math/bits"
)

// sipHash is SipHash-2-4 with the key 00 01 ... 0f, which is what vm.buffer.hash computes.
func sipHash(data []byte) uint64 {
	const k0, k1 = 0x0706050403020100, 0x0f0e0d0c0b0a0908
	s := sipState{k0 ^ 0x736f6d6570736575, k1 ^ 0x646f72616e646f6d, k0 ^ 0x6c7967656e657261, k1 ^ 0x7465646279746573}
	last := [8]byte{7: byte(len(data))}
	for ; len(data) >= 8; data = data[8:] {
		s.absorb(binary.LittleEndian.Uint64(data))
	}
	copy(last[:], data)
	s.absorb(binary.LittleEndian.Uint64(last[:]))
	s[2] ^= 0xff
	s.mix(4)
	return s[0] ^ s[1] ^ s[2] ^ s[3]
}

type sipState [4]uint64

func (s *sipState) absorb(word uint64) {
	s[3] ^= word
	s.mix(2)
	s[0] ^= word
}

func (s *sipState) mix(rounds int) {
	for range rounds {
		s[0] += s[1]
		s[2] += s[3]
		s[1] = bits.RotateLeft64(s[1], 13) ^ s[0]
		s[3] = bits.RotateLeft64(s[3], 16) ^ s[2]
		s[0] = bits.RotateLeft64(s[0], 32)
		s[2] += s[1]
		s[0] += s[3]
		s[1] = bits.RotateLeft64(s[1], 17) ^ s[2]
		s[3] = bits.RotateLeft64(s[3], 21) ^ s[0]
		s[2] = bits.RotateLeft64(s[2], 32)
	}
}
