package amdgpu

import (
	"errors"
	"sync"

	"github.com/gohal/gohal/hal"
)

const (
	// chunkBytes holds the arguments of thousands of commands.
	chunkBytes = 1 << 20
	// An arena takes at most maxArenaBytes, and at most this share of its GPU's memory.
	maxArenaBytes, arenaShare = 64 << 20, 64
)

// imageArena hands out one GPU's memory for images. It fills a chunk from its start, and frees
// it when all of its blocks have been freed. Since that can waste memory, the total is bounded.
type imageArena struct {
	mu sync.Mutex
	// current is the chunk that is being filled, up to used. It is kept when it is empty.
	current *chunk
	used    uint64
	total   int64
}

type chunk struct {
	memory kernargMemory
	blocks int
}

// block is a part of a chunk.
type block struct {
	chunk   *chunk
	bytes   []byte
	address uint64
}

// allocate returns a block for p's arguments, or the zero block if there is no room.
func (a *imageArena) allocate(p *program) (block, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	size, align := uint64(p.extent), uint64(max(p.align, cacheLine))
	start := (a.used + align - 1) &^ (align - 1)
	if a.current == nil || start+size+kernargGuard > uint64(a.current.memory.Size()) {
		if grown, err := a.grow(p, max(chunkBytes, int64(size)+kernargGuard)); !grown || err != nil {
			return block{}, err
		}
		start = 0
	}
	c := a.current
	c.blocks, a.used = c.blocks+1, start+size+overread
	return block{chunk: c, bytes: c.memory.Bytes()[start : start+size], address: c.memory.Address() + start}, nil
}

// grow starts a new chunk, unless the arena or the memory is full.
func (a *imageArena) grow(p *program, size int64) (grown bool, err error) {
	g := &p.device.gpus[p.gpu]
	if a.total+size > max(chunkBytes, min(maxArenaBytes, g.Memory/arenaShare)) {
		return false, nil
	}
	memory, err := p.device.allocateKernargs(p.gpu, g.kernargs.programs, size)
	if errors.Is(err, hal.ErrOutOfMemory) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	previous := a.current
	a.current, a.used, a.total = &chunk{memory: memory}, 0, a.total+memory.Size()
	return true, a.dropIfEmpty(previous)
}

func (a *imageArena) free(b block) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	b.chunk.blocks--
	if b.chunk != a.current {
		return a.dropIfEmpty(b.chunk)
	}
	if b.chunk.blocks == 0 {
		a.used = 0
	}
	return nil
}

func (a *imageArena) dropIfEmpty(c *chunk) error {
	if c == nil || c.blocks > 0 {
		return nil
	}
	a.total -= c.memory.Size()
	return c.memory.Close()
}

// close frees the last chunk. All programs have been closed.
func (a *imageArena) close() error { return a.dropIfEmpty(a.current) }
