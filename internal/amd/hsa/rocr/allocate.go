package rocr

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
)

// blockSize is the unit in which ROCr gets plain device memory from the kernel. Smaller
// allocations share blocks, which are cached for reuse. A larger one is rounded up to whole blocks
// that are its own. Executable memory is exempt from all this, so that is what we ask for.
const blockSize = 2 << 20

func alignUp(n, unit int64) int64 { return (n + unit - 1) &^ (unit - 1) }

// Allocate implements [hsa.Runtime].
func (r *client) Allocate(req hsa.Request) (hsa.Memory, error) {
	g, err := r.gpu(req.GPU)
	if err != nil {
		return nil, err
	}
	if req.Size <= 0 {
		return nil, fmt.Errorf("%w: an allocation of %d bytes", hal.ErrInvalidArgument, req.Size)
	}
	switch req.Pool {
	case hsa.CoarseDevice, hsa.FineDevice, hsa.UncachedDevice, hsa.KernargDevice:
		return r.allocateDevice(g, req)
	case hsa.FineHost:
		return r.allocateHost(g.nearest.fine, req.Size, 0)
	case hsa.KernargHost:
		// From ROCm 7 on, only memory that asks for it is executable.
		return r.allocateHost(g.nearest.kernarg, req.Size, r.executableFlag())
	case hsa.CoarseHost:
		return r.allocateHost(cmp.Or(g.nearest.coarse, g.nearest.kernarg), req.Size, r.executableFlag())
	default:
		return nil, fmt.Errorf("%w: pool %d", hal.ErrInvalidArgument, req.Pool)
	}
}

// FlushHostWrites implements [hsa.Runtime].
func (r *client) FlushHostWrites(gpu int, word *uint32) { r.gpus[gpu].FlushHostWrites(word) }

// executableFlag returns the flag that asks for executable memory, if ROCr takes flags.
func (s *session) executableFlag() int {
	if s.poolFlags {
		return allocateExecutable
	}
	return 0
}

func (s *session) allocateHost(p pool, size int64, flags int) (hsa.Memory, error) {
	address, err := s.allocate(p, size, flags)
	if err != nil {
		return nil, err
	}
	m := s.newMemory(address, size, hostMemory, func() error { return s.api.free.do(ffi.Int(address)) })
	m.allocated, m.bytes = true, ffi.Array[byte](uintptr(address), int(size))
	return m, nil
}

// devicePool returns ROCr's pool and flags for a kind of device memory.
func (g *gpu) devicePool(kind hsa.Pool) (p pool, flags int, err error) {
	switch {
	case kind == hsa.CoarseDevice, kind == hsa.KernargDevice && g.CoarseHostAccess:
		return g.coarse, 0, nil
	case kind == hsa.KernargDevice, kind == hsa.FineDevice && !g.HostVisible:
		return 0, 0, g.noHostVisible()
	case kind == hsa.UncachedDevice && g.UncachedNeed != "":
		return 0, 0, &hal.UnsupportedError{Feature: "uncached device memory", Need: g.UncachedNeed}
	case kind == hsa.UncachedDevice && g.extended != 0:
		return g.extended, 0, nil
	case kind == hsa.UncachedDevice:
		flags = allocateUncached // which ROCr refuses for coarse-grained memory
	}
	if g.fine != 0 {
		return g.fine, flags, nil
	}
	return g.coarse, flags | allocateFine, nil
}

// uncachedNeed says what g lacks for uncached memory. As in HIP, that is the extended-scope pool
// where there is one. gfx1200 and gfx1201 have none, and take a flag instead. Older releases of
// ROCr ignore that flag, and older kernels the pool's, which would leave the memory cached.
func (s *session) uncachedNeed(g *gpu, kernel discovery.Version) string {
	switch {
	case g.extended == 0 && s.minor < minorOfROCm71:
		return "the ROCr of ROCm 5.7 or later (7.1 for gfx1200 and gfx1201), or runtime=native"
	case g.extended != 0 && kernel.Minor < kfd.MinorExtCoherent:
		return fmt.Sprintf("KFD interface 1.%d (Linux 6.8) or later, or runtime=native", kfd.MinorExtCoherent)
	}
	return ""
}

func (s *session) allocateDevice(g *gpu, req hsa.Request) (hsa.Memory, error) {
	p, flags, err := g.devicePool(req.Pool)
	if err != nil {
		return nil, err
	}
	flags |= s.executableFlag()
	size := req.Size
	if req.Exclusive && s.require(hal.CapDMABuf) == nil && !g.isolates() {
		size = max(size, blockSize+1)
	}
	address, err := within(s, g, size, func() (uint64, error) { return s.allocate(p, size, flags) })
	if err != nil {
		return nil, err
	}
	cost := alignUp(size, kfd.PageSize)
	if size > blockSize {
		cost = alignUp(size, blockSize)
	}
	g.charged.Add(cost)
	m := s.newMemory(address, req.Size, g.Ordinal, func() error {
		g.charged.Add(-cost)
		return s.api.free.do(ffi.Int(address))
	})
	m.allocated, m.exclusive = true, req.Exclusive
	if req.Pool == hsa.FineDevice || req.Pool == hsa.KernargDevice {
		m.bytes = ffi.Array[byte](uintptr(address), int(req.Size))
	}
	return m, nil
}

func (g *gpu) noHostVisible() error {
	need := "a large BAR"
	if g.CoarseHostAccess {
		need = "the ROCr of ROCm 6.0 or later, or HSA_FORCE_FINE_GRAIN_PCIE=1"
	}
	return &hal.UnsupportedError{Feature: "host-visible device memory", Need: need}
}

func (s *session) allocate(p pool, size int64, flags int) (uint64, error) {
	address, err := get[uint64](s.api.allocate, ffi.Int(p), ffi.Int(size), ffi.Int(flags))
	if statusOutOfResources.is(err) || statusInvalidAllocation.is(err) { // The second is a size above the pool's.
		return 0, fmt.Errorf("%w: asked for %d bytes: %s", hal.ErrOutOfMemory, size, err.Error())
	}
	return address, err
}

// probeIsolation finds out whether ROCr heeds allocateExecutable, which some releases ignore.
func (s *session) probeIsolation(g *gpu) bool {
	if !s.poolFlags {
		return false
	}
	address, err := within(s, g, blockSize, func() (uint64, error) { return s.allocate(g.coarse, kfd.PageSize, allocateExecutable) })
	if err != nil {
		return false
	}
	var whole int64
	fd, _, err := s.exportDMABuf(address, kfd.PageSize)
	if err == nil {
		file := os.NewFile(uintptr(fd), "dma-buf")
		whole, err = file.Seek(0, io.SeekEnd)
		err = errors.Join(err, file.Close())
	}
	return errors.Join(err, s.api.free.do(ffi.Int(address))) == nil && whole == kfd.PageSize
}

// probeHostAccess finds out whether the host can write to g's memory. ROCr goes by the links
// between them, which only Linux's driver is known to make for large BARs alone.
func (s *session) probeHostAccess(g *gpu) bool {
	address, err := s.allocate(g.coarse, kfd.PageSize, s.executableFlag())
	if err != nil {
		return false
	}
	zeros, err := os.Open("/dev/zero")
	if err == nil {
		_, err = zeros.Read(ffi.Array[byte](uintptr(address), 1)) // The kernel's write fails where ours would crash.
		err = errors.Join(err, zeros.Close())
	}
	return errors.Join(err, s.api.free.do(ffi.Int(address))) == nil
}
