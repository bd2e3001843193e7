// Package sim is the virtual GPU: what lies below Linux's /dev/kfd, in this process.
//
// This package is the kernel driver. Below it are the packet processors (cp), the instruction set
// (isa), memory (gpumem), the memory model (coherence) and the checks on users' kernels (bounds).
//
// A [Machine] is a [kfd.System]. Its descriptors are real, but mean something only to it, so a
// caller in C must have both ioctl and mmap routed here for each descriptor that [Machine.Owns].
// It may dup and close them by itself.
//
// As with Linux, a machine's state belongs to the process and not to a descriptor. In particular
// the event page is set once and cannot be freed.
package sim

import (
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/bounds"
	"github.com/gohal/gohal/internal/sim/cp"
	"github.com/gohal/gohal/internal/sim/gpumem"
	"github.com/gohal/gohal/internal/sim/hostos"
)

// ErrConfig marks a [Config] that describes no possible machine.
var ErrConfig = errors.New("invalid virtual GPU")

// Machine is a computer's kernel driver and GPUs. It is safe for concurrent use.
type Machine struct {
	config     Config
	gpus       []*gpu
	topology   fs.FS
	nodes      *nodeTable
	processors *cp.System
	checker    *bounds.Checker
	events     eventTable
	garbage    gpumem.Garbage

	runtimeEnabled           atomic.Bool
	lastFault, lastPageFault atomic.Pointer[Fault]

	// mu guards the rest, and what changes in gpus. Packet processors never take it.
	mu          sync.Mutex
	closed      bool
	allocations map[uint64]*allocation // by handle
	buffers     map[uint64]*buffer     // by mmap offset
	exported    map[hostos.FileID]*buffer
	queues      map[uint32]*queue
	eventPage   *buffer
	eventHandle uint64 // of the event page, if the process allocated it
	hostUsed    uint64
	lastHandle  uint32
	lastOffset  uint64

	computeQueuesMade, dmaQueuesMade int
}

var _ kfd.System = (*Machine)(nil)

// New starts a machine.
func New(config Config) (*Machine, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	m := &Machine{
		config:      config,
		allocations: map[uint64]*allocation{},
		buffers:     map[uint64]*buffer{},
		exported:    map[hostos.FileID]*buffer{},
		queues:      map[uint32]*queue{},
	}
	if config.Checks.Has(access.CheckMistakes) {
		m.checker = &bounds.Checker{}
	}
	if m.gpus, err = newGPUs(config); err != nil {
		return nil, err
	}
	if m.nodes, err = newNodeTable(config, m.gpus); err != nil {
		return nil, err
	}
	m.topology = newTopology(config, m.gpus)
	m.processors = cp.NewSystem(interruptHandler{m}, cp.Options{
		Seed: config.Seed, ExecOff: config.ExecOff, Lenient: config.Lenient, Checks: config.Checks, Checker: m.checker,
		CheckEveryKernel: config.CheckEveryKernel,
		IgnoreConflicts:  config.IgnoreConflicts,
	})
	for _, g := range m.gpus {
		g.GPU = m.processors.NewGPU(cp.Node{ID: g.id, Chip: g.chip, Board: g.board, Firmware: g.config.Firmware})
	}
	return m, nil
}

// Close stops all queues, fails all waits, and releases the machine's memory and descriptors. What
// the caller got from Mmap, and its dma-bufs, stay valid until it releases them.
func (m *Machine) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil
	}
	m.closed = true
	for _, q := range m.queues {
		m.removeQueue(q)
	}
	m.processors.Close()
	m.events.close()
	for _, b := range m.buffers {
		b.release()
	}
	for _, g := range m.gpus {
		g.releaseRegisters()
	}
	clear(m.buffers)
	m.nodes.close()
	return nil
}

// Topology implements [kfd.System].
func (m *Machine) Topology() fs.FS { return m.topology }
