package isa

import (
	"math/bits"
	"math/rand/v2"
)

// maxShuffled is the most workgroups that are shuffled among each other. Where each waits
// for the one before, the time taken grows with its square.
const maxShuffled = 256

// groupAt returns the index of the workgroup that starts in the given place. Hardware starts
// them roughly in order, and a kernel may wait for an earlier one, as a single-pass scan does.
// So they are shuffled only within windows that can be resident at once.
func (d *dispatch) groupAt(place uint64) uint64 {
	if d.launch.Seed == 0 {
		return place
	}
	window := min(d.maxResident, maxShuffled)
	first := place - place%window
	return first + permute(place-first, min(window, d.groupCount-first), d.launch.Seed, first)
}

// permute maps the numbers below n to each other, in a way that depends on the two keys.
func permute(x, n, key1, key2 uint64) uint64 {
	const rounds = 4
	width := bits.Len64(n - 1)
	for {
		// Each step is one-to-one on numbers of this width, so repeating them all leads back below n.
		random := rand.NewPCG(key1, key2)
		for range rounds {
			r := random.Uint64()
			x = (x*(r|1) + r>>32) & lowLanes(width)
			x ^= x >> (width/2 + 1)
		}
		if x < n {
			return x
		}
	}
}

// orderTurns decides the order of the waves of the current workgroup, which has the given index.
func (k *worker) orderTurns(index uint64) {
	k.turns = append(k.turns[:0], k.waves...)
	if k.launch.Seed == 0 {
		return
	}
	random := rand.NewPCG(k.launch.Seed, ^index)
	for i := range k.turns {
		j := random.Uint64() % uint64(i+1)
		k.turns[i], k.turns[j] = k.turns[j], k.turns[i]
	}
}
