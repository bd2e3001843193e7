package vgpu

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/sim/isa"
)

// kernels holds the application's kernels, by the addresses of their descriptors.
type kernels struct {
	mu    sync.Mutex
	known map[uint64]hsa.Function
}

func (k *kernels) add(descriptor uint64, kernel hsa.Function) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.known == nil {
		k.known = make(map[uint64]hsa.Function)
	}
	k.known[descriptor] = kernel
}

func (k *kernels) remove(descriptor uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.known, descriptor)
}

// describe returns a site of a kernel with its place in the source, or nil if s is.
func (k *kernels) describe(descriptor uint64, name string, s *isa.Site) *hal.FaultSite {
	if s == nil {
		return nil
	}
	site := &hal.FaultSite{
		Kernel: cmp.Or(name, "a kernel of the driver's"), Offset: s.Offset,
		Instruction: strings.TrimSpace(fmt.Sprintf("%s %08x", s.Mnemonic, s.Encoding)),
		Group:       s.Workgroup, WorkItem: s.WorkItem,
	}
	k.mu.Lock()
	kernel := k.known[descriptor]
	k.mu.Unlock()
	if kernel != nil {
		site.Frames = s.Frames(kernel.Frames)
	}
	return site
}
