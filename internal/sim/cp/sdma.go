package cp

import (
	"fmt"
	"sync/atomic"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/hostos"
)

// The SDMA commands, as the opcode and sub-opcode in the low half of their first word.
const (
	sdmaNop       = 0x000
	sdmaCopy      = 0x001
	sdmaCopyRect  = 0x401
	sdmaFence     = 0x005
	sdmaTrap      = 0x006
	sdmaPoll      = 0x008
	sdmaAtomic    = 0x00a
	sdmaFill      = 0x00b
	sdmaTimestamp = 0x20d
	sdmaCache     = 0x111
)

// sdmaWords is the length of each command. A no-op's header adds to it.
var sdmaWords = map[uint16]uint64{
	sdmaNop: 1, sdmaCopy: 7, sdmaCopyRect: 13, sdmaFence: 4, sdmaTrap: 2, sdmaPoll: 6,
	sdmaAtomic: 8, sdmaFill: 5, sdmaTimestamp: 3, sdmaCache: 5,
}

// sdmaLength returns how many words the command with that first word has.
func sdmaLength(header uint32) (words uint64, known bool) {
	words, known = sdmaWords[uint16(header)]
	if uint16(header) == sdmaNop {
		words += uint64(header >> 16 & 0x3fff)
	}
	return words, known
}

// sdmaCommand has room for the longest command.
type sdmaCommand [13]uint32

func (c *sdmaCommand) pair(i int) uint64 { return uint64(c[i]) | uint64(c[i+1])<<32 }

// sdmaEngine runs commands strictly in order. The ring's pointers count bytes.
type sdmaEngine struct {
	*Queue
	words     []uint32
	counted   uint64 // where the first command is that the ledger lacks
	footprint coherence.Footprint
}

// NewSDMAQueue starts a queue of a DMA engine.
func (g *GPU) NewSDMAQueue(ring Ring) *Queue {
	q := g.newQueue(ring, g.dmaCache)
	q.engine = &sdmaEngine{Queue: q, words: hostos.Slice[uint32](hostos.Address(ring.Data), len(ring.Data)/4)}
	g.system.add(q)
	return q
}

// report uses the memory events, as a DMA queue has no way of its own.
func (e *sdmaEngine) report(f *Fault, _ Route) { e.gpu.system.driver.PageFault(f) }

// A DMA engine keeps no copy of what its queue shares with the host.
func (*sdmaEngine) suspend() error { return nil }
func (*sdmaEngine) resume()        {}

func (e *sdmaEngine) word(at uint64) uint32 { return e.words[at/4%uint64(len(e.words))] }

func (e *sdmaEngine) step(patient bool) (outcome, error) {
	if !e.rung() {
		return waiting, nil
	}
	e.countCommands()
	var c sdmaCommand
	for i := range c {
		c[i] = e.word(e.next + 4*uint64(i))
	}
	opcode := uint16(c[0])
	words, known := sdmaLength(c[0])
	switch {
	case !known || opcode == sdmaCache && !e.gpu.Chip.GeneralCacheControl:
		return waiting, fmt.Errorf("the virtual %s has no SDMA command %#08x", e.gpu.Chip.Name, c[0])
	case e.next+4*words > e.limit:
		return waiting, fmt.Errorf("the write pointer is inside SDMA command %#08x", c[0])
	case !patient && (opcode == sdmaCopy || opcode == sdmaCopyRect || opcode == sdmaFill):
		return needsTime, nil
	}
	done, err := e.execute(&c)
	if !done || err != nil {
		return waiting, err
	}
	e.next += 4 * words
	e.ring.ReadPointer.Store(e.next)
	return advanced, nil
}

func (e *sdmaEngine) execute(c *sdmaCommand) (done bool, err error) {
	aql.RaceEdge() // A command follows what the host wrote, and may signal what those before it did.
	switch uint16(c[0]) {
	case sdmaCopy, sdmaCopyRect, sdmaFill:
		err = e.tellWatcher(c, e.transfer(c))
	case sdmaPoll:
		return e.poll(c)
	case sdmaFence:
		err = e.gpu.use(c.pair(1)&^3, 4, access.PermWrite, func(b []byte) { hostos.As[atomic.Uint32](b).Store(c[3]) })
	case sdmaAtomic:
		err = e.atomic(c)
	case sdmaTimestamp:
		err = e.gpu.store64(c.pair(1), Clock())
	case sdmaTrap:
		e.gpu.system.driver.Interrupt(c[1] & (1<<28 - 1))
	case sdmaNop, sdmaCache: // the engine's own accesses are always coherent
	}
	return true, err
}

func (e *sdmaEngine) poll(c *sdmaCommand) (done bool, err error) {
	const memoryBit, equal = 1 << 31, 3
	if c[0]&memoryBit == 0 {
		return true, nil // the register form flushes the host data path, which holds nothing here
	}
	if function := c[0] >> 28 & 7; function != equal {
		return false, fmt.Errorf("the virtual GPU has no SDMA poll with function %d", function)
	}
	err = e.gpu.use(c.pair(1)&^3, 4, access.PermRead, func(b []byte) {
		done = hostos.As[atomic.Uint32](b).Load()&c[4] == c[3]
	})
	return done, err
}

func (e *sdmaEngine) atomic(c *sdmaCommand) error {
	const add64 = 47
	if operation := c[0] >> 25; operation != add64 {
		return fmt.Errorf("the virtual GPU has no SDMA atomic operation %d", operation)
	}
	return e.gpu.use(c.pair(1)&^7, 8, access.PermRead|access.PermWrite, func(b []byte) {
		hostos.As[atomic.Uint64](b).Add(c.pair(3))
	})
}
