package rocr

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/ipc"
	"github.com/gohal/gohal/internal/base/ffi"
)

// hostMemory is the owner of memory that belongs to no GPU.
const hostMemory = -1

// span is a range of device addresses.
type span struct {
	address uint64
	size    int64
	bytes   []byte
}

// Address implements [hal.Buffer].
func (s *span) Address() uint64 { return s.address }

// Size implements [hal.Buffer].
func (s *span) Size() int64 { return s.size }

// Bytes implements [hal.Buffer].
func (s *span) Bytes() []byte { return s.bytes }

type memory struct {
	span
	closer
	session              *session
	owner                int
	allocated, exclusive bool
	// foreign is what ROCr knew of adopted memory.
	foreign *pointerInfo

	mu    sync.Mutex
	offer *ipc.Offer
}

func (s *session) newMemory(address uint64, size int64, owner int, free func() error) *memory {
	m := &memory{span: span{address: address, size: size}, session: s, owner: owner}
	m.release = func() error { return errors.Join(m.withdraw(), free()) }
	return m
}

// GPU implements [hsa.Memory].
func (m *memory) GPU() int { return m.owner }

// Grant implements [hsa.Memory].
func (m *memory) Grant(gpus []int) error {
	if !m.allocated && m.foreign == nil {
		return fmt.Errorf("%w: access can be granted only to memory that was allocated or adopted here", hal.ErrMemoryType)
	}
	s := m.session
	agents, err := s.agentsOf(gpus)
	if err != nil || len(agents) == 0 {
		return err
	}
	if err := s.checkPeers(m.owner, gpus); err != nil {
		return err
	}
	if m.foreign != nil {
		return s.widenAccess(m.foreign, agents)
	}
	return s.allowAccess(m.address, agents)
}

// allowAccess replaces the agents that can access the allocation that starts at base.
func (s *session) allowAccess(base uint64, agents []agent) error {
	return s.api.allowAccess.do(ffi.Int(len(agents)), ffi.Slice(agents), ffi.Arg{}, ffi.Int(base))
}

// checkPeers returns an error unless all of gpus can reach the owner's memory.
func (s *session) checkPeers(owner int, gpus []int) error {
	for _, g := range gpus {
		if owner != hostMemory && g != owner && s.gpus[owner].Peers>>g&1 == 0 {
			return &hal.UnsupportedError{Feature: fmt.Sprintf("access by GPU %d to the memory of GPU %d", g, owner), Need: "a peer link"}
		}
	}
	return nil
}

// ExportDMABuf implements [hsa.Memory].
func (m *memory) ExportDMABuf() (fd int, offset int64, err error) {
	if err := m.session.require(hal.CapDMABuf); err != nil {
		return -1, 0, err
	}
	if !m.exclusive {
		return -1, 0, fmt.Errorf("%w: only exclusive device memory can be exported", hal.ErrMemoryType)
	}
	return m.session.exportDMABuf(m.address, m.size)
}

func (s *session) exportDMABuf(address uint64, size int64) (int, int64, error) {
	fd := int32(-1)
	offset, err := get[int64](s.api.exportDMABuf, ffi.Int(address), ffi.Int(size), ffi.Ref(&fd))
	return int(fd), offset, err
}

// ExportIPC implements [hsa.Memory]. It does not use ROCr's own IPC, whose default mode needs a
// kernel driver from outside Linux, and whose other mode spins for ever on a stale handle.
func (m *memory) ExportIPC() ([]byte, error) {
	if err := m.session.require(hal.CapIPC); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.offer == nil {
		fd, _, err := m.ExportDMABuf() // Exclusive memory starts its dma-buf.
		if err != nil {
			return nil, err
		}
		if m.offer, err = ipc.NewOffer(fd); err != nil {
			return nil, err
		}
	}
	return m.offer.Token(), nil
}

func (m *memory) withdraw() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.offer == nil {
		return nil
	}
	return m.offer.Close()
}

// ImportIPC implements [hsa.Runtime].
func (r *client) ImportIPC(token []byte, gpus []int) (hsa.Memory, error) {
	if err := r.require(hal.CapIPC); err != nil {
		return nil, err
	}
	fd, err := ipc.Fetch(token)
	if err != nil {
		return nil, err
	}
	// The import holds the memory by itself, and nothing was written that closing could lose.
	defer func() { _ = os.NewFile(uintptr(fd), "dma-buf").Close() }()
	return r.ImportDMABuf(fd, gpus)
}

// ImportDMABuf implements [hsa.Runtime].
func (r *client) ImportDMABuf(fd int, gpus []int) (hsa.Memory, error) {
	if err := r.require(hal.CapDMABuf); err != nil {
		return nil, err
	}
	agents, err := r.someAgents(gpus)
	if err != nil {
		return nil, err
	}
	var size int64
	var address uint64
	err = r.api.importDMABuf.do(ffi.Int(len(agents)), ffi.Slice(agents), ffi.Int(fd), ffi.Arg{},
		ffi.Ref(&size), ffi.Ref(&address), ffi.Arg{}, ffi.Arg{})
	if err != nil {
		return nil, fmt.Errorf("%w: descriptor %d is not a dma-buf that GPUs %v can map: %s", hal.ErrInvalidArgument, fd, gpus, err.Error())
	}
	m := r.newMemory(address, size, gpus[0], func() error { return r.api.releaseDMABuf.do(ffi.Int(address)) })
	if info, ok := r.locate(address); ok && r.indexOf(info.Owner) >= 0 {
		m.owner = r.indexOf(info.Owner)
	}
	return m, nil
}

// locate describes the allocation that holds an address, if ROCr knows one. What it says of a
// reservation is of no use: some releases name a CPU as the owner, whatever is mapped there.
func (s *session) locate(address uint64) (pointerInfo, bool) {
	info := pointerInfo{Size: uint32(unsafe.Sizeof(pointerInfo{}))}
	err := s.api.pointerInfo.do(ffi.Int(address), ffi.Ref(&info), ffi.Arg{}, ffi.Arg{}, ffi.Arg{})
	return info, err == nil && info.Type != pointerUnknown && info.Type != pointerReserved
}

func (s *session) isCPU(a agent) bool {
	kind, err := get[uint32](s.api.agentInfo, ffi.Int(a), ffi.Int(agentDevice))
	return err == nil && kind == deviceCPU
}

// CopyDMA implements [hsa.Runtime].
func (r *client) CopyDMA(c hsa.Copy) error {
	g, err := r.gpu(c.GPU)
	if err != nil {
		return err
	}
	if c.Size <= 0 { // ROCr would succeed, and leave the signal as it is.
		return fmt.Errorf("%w: a copy of %d bytes", hal.ErrInvalidArgument, c.Size)
	}
	// ROCr picks the engine by the agents, and would use a kernel if both were the GPU.
	side := func(address uint64) ffi.Arg {
		if info, ok := r.locate(address); ok && r.isCPU(info.Owner) || r.pins.holds(address) {
			return ffi.Int(g.nearest.agent)
		}
		return ffi.Int(g.agent)
	}
	to, from := side(c.Target), side(c.Source)
	if to == from { // Two CPUs would mean a copy by the host.
		from = ffi.Int(g.agent)
	}
	var after []uint64
	if c.After != nil {
		after = []uint64{c.After.Cell().Handle()}
	}
	aql.RaceEdge()
	return r.faults.race(func() error {
		g.copying.Lock()
		defer g.copying.Unlock()
		err := r.api.copy.do(ffi.Int(c.Target), to, ffi.Int(c.Source), from, ffi.Int(c.Size),
			ffi.Int(len(after)), ffi.Slice(after), ffi.Int(c.Done.Cell().Handle()))
		return r.explainRefusal(g, 0, err)
	})
}
