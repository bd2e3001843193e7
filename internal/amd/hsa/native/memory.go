//go:build linux

package native

import (
	"errors"
	"fmt"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/ipc"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// memory is a block as the driver sees it.
type memory struct {
	session *session
	block   *block
	// offset is the place of the first byte in the block's first page.
	offset uint64
	size   int64
	host   []byte
	// gpu owns the memory, or is -1 for the host.
	gpu        int
	exportable bool

	mu    sync.Mutex // guards offer
	offer *ipc.Offer
}

func (s *session) Allocate(r hsa.Request) (hsa.Memory, error) {
	d, err := s.device(r.GPU)
	if err != nil {
		return nil, err
	}
	flags, err := flagsFor(r, d)
	if err != nil {
		return nil, err
	}
	m := &memory{session: s, size: r.Size, gpu: -1, exportable: r.Exclusive}
	if size := uint64(max(r.Size, 0)); flags&kfd.MemVRAM != 0 {
		m.gpu = r.GPU
		m.block, err = s.allocateFor(size, flags, d)
	} else {
		m.block, err = s.allocate(d, size, flags)
	}
	if err != nil {
		return nil, fmt.Errorf("allocate %d bytes: %w", r.Size, err)
	}
	if r.Pool != hsa.CoarseDevice && r.Pool != hsa.UncachedDevice {
		m.host = m.block.bytes()[:r.Size:r.Size]
	}
	return m, nil
}

func flagsFor(r hsa.Request, d *device) (kfd.MemFlags, error) {
	var flags kfd.MemFlags
	switch r.Pool {
	case hsa.CoarseDevice, hsa.UncachedDevice:
		flags = deviceMemory
		if r.Pool == hsa.UncachedDevice {
			// Not also MemCoherent: with that, the first kernels for gfx12 let peers cache the memory.
			flags |= kfd.MemUncached
		}
		if d.CoarseHostAccess {
			flags |= kfd.MemPublic
		}
	case hsa.FineDevice, hsa.KernargDevice:
		if !d.HostVisible {
			return 0, &hal.UnsupportedError{Feature: "device memory that the host can map", Need: "a large (resizable) BAR"}
		}
		if flags = deviceMemory | kfd.MemPublic; r.Pool == hsa.FineDevice {
			flags |= kfd.MemCoherent
		}
	case hsa.CoarseHost:
		flags = hostMemory &^ kfd.MemCoherent
	case hsa.FineHost:
		flags = hostMemory
	case hsa.KernargHost:
		flags = uncachedMemory
	default:
		return 0, fmt.Errorf("%w: pool %d", hal.ErrInvalidArgument, r.Pool)
	}
	if r.Exclusive && flags&kfd.MemUserPtr != 0 {
		// A user pointer cannot become a dma-buf.
		flags = flags&^kfd.MemUserPtr | kfd.MemGTT
	}
	return flags, nil
}

func (s *session) Available(gpu int) (int64, error) {
	d, err := s.device(gpu)
	if err != nil {
		return 0, err
	}
	return s.available(d)
}

func (s *session) FlushHostWrites(gpu int, word *uint32) { s.gpus[gpu].FlushHostWrites(word) }

func (m *memory) Address() uint64 { return m.block.address() + m.offset }

func (m *memory) Size() int64 { return m.size }

func (m *memory) Bytes() []byte { return m.host }

func (m *memory) GPU() int { return m.gpu }

func (m *memory) Grant(gpus []int) error {
	devices, err := m.session.accessors(gpus, m.gpu)
	if err != nil {
		return err
	}
	return m.block.grant(devices...)
}

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var err error
	if m.offer != nil {
		err = m.offer.Close()
		m.offer = nil
	}
	return errors.Join(err, m.block.free())
}
