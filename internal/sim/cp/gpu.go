package cp

import (
	"math"
	"sync/atomic"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/gpumem"
	"github.com/gohal/gohal/internal/sim/isa"
)

// The flat addresses that mean LDS and scratch, as Linux places them from gfx9 on.
const (
	LDSAperture     = 1 << 48
	ScratchAperture = 2 << 48
	ApertureSize    = 1 << 32
)

// Node describes a GPU, or one partition of it.
type Node struct {
	ID       uint32 // the kernel's
	Chip     chip.Chip
	Board    chip.Board // the node's part of the chip's
	Firmware uint32     // the version of the packet processor's
}

// GPU is one GPU's page table and compute units.
type GPU struct {
	Node
	Space gpumem.Space

	system    *System
	processor *isa.Processor // nil if the chip's code cannot be executed
	cache     *coherence.Cache
	dmaCache  *coherence.Cache
	evicted   atomic.Bool
}

// NewGPU adds a GPU.
func (s *System) NewGPU(node Node) *GPU {
	g := &GPU{Node: node, system: s, cache: s.model.NewCache(), dmaCache: s.model.NewCache()}
	if node.Chip.ISA != nil {
		g.processor = isa.NewProcessor(node.Chip)
	}
	return g
}

// Map adds a mapping to the page table.
func (g *GPU) Map(m *gpumem.Mapping) error {
	err := g.Space.Map(m)
	if err == nil && m.Memory.Shared() && m.Memory.BehindBAR() != 0 {
		g.system.model.Mapped(g.span(m, m.Addr, 1))
	}
	return err
}

// Unmap removes a mapping from the page table and from the caches. Work that is using it faults.
func (g *GPU) Unmap(m *gpumem.Mapping) {
	g.Space.Unmap(m)
	g.system.model.Forget(m.Host(), m.Host()+m.Size)
	if g.processor != nil {
		g.processor.InvalidateCode(m.Addr, m.Size)
	}
}

// use is [gpumem.Space.Use] for a packet processor, which may write.
func (g *GPU) use(addr, size uint64, need access.Perm, f func([]byte)) error {
	err := g.Space.Use(addr, size, need, f)
	if err != nil && need&access.PermWrite != 0 {
		return writeError{err}
	}
	return err
}

func (g *GPU) invalidateCode() {
	if g.processor != nil {
		g.processor.InvalidateCode(0, math.MaxInt64)
	}
}

// evict stops all of the GPU's queues, present and future, as Linux does after a page fault.
func (g *GPU) evict() {
	g.evicted.Store(true)
	for _, q := range *g.system.queues.Load() {
		if q.gpu == g {
			q.Stop()
		}
	}
}

// spans appends the parts of a range that a view has used to list.
func (g *GPU) spans(list []coherence.Span, view *gpumem.View, addr, size uint64) []coherence.Span {
	for end := addr + size; addr < end; {
		m := view.Find(addr)
		if m == nil {
			break
		}
		n := min(end, m.End()) - addr
		s := g.span(m, addr, n)
		if m.Caching == gpumem.CoarseGrained {
			s.BehindBAR = 0 // Most VRAM is of this kind, and the host writes nothing there but arguments.
		}
		list = append(list, s)
		addr += n
	}
	return list
}

// span describes size bytes of a mapping to the memory model.
func (g *GPU) span(m *gpumem.Mapping, addr, size uint64) coherence.Span {
	bypass := m.Caching == gpumem.Uncached || m.Queues.Load() > 0 || m.Caching == gpumem.FineGrained && g.system.options.Lenient
	s := coherence.Span{Addr: addr, Data: m.Bytes(addr, size), Bypass: bypass}
	if m.Memory.Shared() {
		s.Exposed, s.BehindBAR = !bypass, m.Memory.BehindBAR()
	}
	return s
}
