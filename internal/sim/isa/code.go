package isa

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/hazard"
)

// step is an instruction, ready to run.
type step func(*wave)

// block is a run of instructions. Any may be a conditional branch out of it, but only the last may jump or wait.
type block struct {
	// program has an instruction for each step. It comes first, for [blockOf].
	program avx2.Program
	// Links save look-ups in the cache: they hold the block that most recently came next. The program
	// has its own, which it follows by itself. These replace them if checks need to see each block.
	checkedLinks []atomic.Pointer[avx2.Program]
	start, end   uint64
	steps        []step
	origins      []origin                 // one for each step
	hazards      *hazard.Block            // nil unless they are checked
	dataflow     atomic.Pointer[dataflow] // once a wave with taints has come
}

// origin is the instruction that a step was compiled from, for a fault's report.
type origin struct {
	pc     uint64
	name   string
	words  []uint32
	scalar bool
}

const codePageShift = 12

// codeCache holds compiled blocks. They point to each other, so none is removed
// alone: an invalidation replaces the whole cache.
type codeCache struct {
	mu     sync.RWMutex
	blocks map[blockKey]*block
	pages  map[uint64]struct{}

	hazards   hazard.Automaton
	loopParts loopParts
}

type blockKey struct {
	pc     uint64
	lanes  int
	checks access.Checks
}

func newCodeCache() *codeCache {
	return &codeCache{blocks: map[blockKey]*block{}, pages: map[uint64]struct{}{}}
}

func (c *codeCache) overlaps(addr, size uint64) bool {
	if size == 0 {
		return false
	}
	first, last := addr>>codePageShift, (addr+min(size-1, ^addr))>>codePageShift
	c.mu.RLock()
	defer c.mu.RUnlock()
	for page := range c.pages {
		if first <= page && page <= last {
			return true
		}
	}
	return false
}

// next returns the block at the wave's program counter.
func (w *wave) next() *block {
	link := &w.entry
	if from := w.block; from != nil {
		links := choose(from.checkedLinks != nil, from.checkedLinks, from.program.Links)
		link = &links[choose(w.branched, w.step+1, 0)]
	}
	b := blockOf(link.Load())
	if b == nil || b.start != w.pc {
		b = w.code.find(w)
		if len(b.steps) > 0 { // a program with no instruction cannot be run
			link.Store(&b.program)
		}
	}
	return b
}

func (c *codeCache) find(w *wave) *block {
	key := blockKey{w.pc, w.lanes, w.launch.Checks}
	c.mu.RLock()
	b := c.blocks[key]
	c.mu.RUnlock()
	if b != nil {
		return b
	}
	b = w.translate()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.blocks[key] = b
	for page := b.start >> codePageShift; page <= (b.end-1)>>codePageShift; page++ {
		c.pages[page] = struct{}{}
	}
	return b
}

// translate compiles the block at the program counter. An illegal instruction does
// not fault at once but becomes a step that faults, since those before it must run first.
func (w *wave) translate() *block {
	b := &block{start: w.pc, end: w.pc}
	c := newCompiler(&w.processor.chip, w.lanes)
	c.program, c.checks = &b.program, w.launch.Checks
	if c.checks.Has(hazard.Checks) {
		b.hazards = hazard.NewBlock(w.decoder, w.lanes, c.checks)
	}
	c.loopPart = w.loopPart
	for count := 0; !c.endsBlock && count < avx2.MaxLength; count++ {
		words, fault := w.fetch(b.end)
		in, err := w.decoder.Decode(words)
		if errors.Is(err, decode.ErrTruncated) {
			if count > 0 {
				break
			}
			w.fail(w.firstLane(), fault)
		}
		var run step
		if err == nil {
			words, c.pc = words[:in.Words], b.end
			c.spins = c.checks.Has(access.CheckRace) && w.spins(c.pc, &in)
			run, err = c.compile(&in)
		} else {
			words = words[:min(len(words), 2)]
		}
		if err != nil {
			run, c.plain, c.endsBlock = func(w *wave) { w.failIllegal(err) }, nil, true
		} else if b.hazards != nil {
			b.hazards.Add(&in, b.end, words)
		}
		if err == nil && c.checks.Has(access.CheckNaN) {
			run, c.plain = w.followingNaNs(in, run), nil
		}
		if err != nil || in.Op.Name != "nop" {
			b.steps = append(b.steps, run)
			b.program.Add(c.plain...)
			b.origins = append(b.origins, origin{b.end, in.Name, slices.Clip(words), err != nil || in.Format.IsScalar()})
		}
		b.end += 4 * uint64(len(words))
	}
	if c.checks != 0 {
		b.checkedLinks = make([]atomic.Pointer[avx2.Program], len(b.steps)+1)
	}
	b.program.Finish() // It publishes the block, so it comes last.
	return b
}

// fetch reads enough words at pc for the longest instruction. If it meets a fault,
// it returns that with the words before it, which may be enough for a shorter one.
func (w *wave) fetch(pc uint64) ([]uint32, *Fault) {
	words := make([]uint32, 0, decode.MaxWords)
	for ; len(words) < cap(words); pc += 4 {
		var word [4]byte
		if fault := w.copyMemory(word[:], pc, access.Fetch); fault != nil {
			return words, fault
		}
		words = append(words, binary.LittleEndian.Uint32(word[:]))
	}
	return words, nil
}
