//go:build linux

package native

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
)

func (s *session) Pin(host []byte, flags hal.MemoryFlags, gpus []int) (hsa.Memory, error) {
	devices, err := s.accessors(gpus, -1)
	if err != nil {
		return nil, err
	}
	m, err := s.pin(host, flags, devices)
	if err != nil {
		return nil, err
	}
	m.session = s
	return m, nil
}

// PinBeside pins host memory for GPUs, named by the kernel's ids, that another runtime in this
// process has opened. The error matches [syscall.EADDRINUSE] if a page is shared virtual memory.
func PinBeside(sys kfd.System, host []byte, flags hal.MemoryFlags, gpuIDs []uint32) (hal.Buffer, error) {
	p := processOf(sys)
	p.mu.Lock()
	err := p.openDriver()
	p.mu.Unlock()
	if err != nil {
		return nil, err
	}
	devices := make([]*device, len(gpuIDs))
	for i, id := range gpuIDs {
		devices[i] = new(device)
		devices[i].DriverID = id
	}
	m, err := p.pin(host, flags, devices)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// pin returns memory that has no session yet.
func (p *process) pin(host []byte, flags hal.MemoryFlags, devices []*device) (*memory, error) {
	if len(host) == 0 || len(devices) == 0 {
		return nil, fmt.Errorf("%w: %d bytes to pin for %d GPUs", hal.ErrInvalidArgument, len(host), len(devices))
	}
	kind := hostMemory
	if flags&(hal.Uncached|hal.IOMemory) != 0 {
		kind = uncachedMemory
	}
	// The GPU gets addresses of its own, as two pinned ranges may share a page of the host's.
	start := addressOf(&host[0])
	m := &memory{offset: start % kfd.PageSize, size: int64(len(host)), host: host, gpu: -1}
	addresses, err := reserve(m.offset+uint64(len(host)), kfd.PageSize)
	if err == nil {
		m.block, _, err = p.register(addresses, devices[0], kind, start-m.offset)
	}
	if err == nil {
		m.block, err = m.block.grantOrFree(devices...)
	}
	if err != nil {
		return nil, fmt.Errorf("pin %d bytes at %#x: %w", len(host), start, err)
	}
	return m, nil
}
