package vgpu

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/sim"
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

// describe returns a site of the kernel that cause is about, with its place in the source.
func (k *kernels) describe(cause *sim.Fault, s *isa.Site) *hal.FaultSite {
	site := &hal.FaultSite{
		Kernel: cmp.Or(cause.KernelName, "a kernel of the driver's"), Offset: s.Offset,
		Instruction: strings.TrimSpace(fmt.Sprintf("%s %08x", s.Mnemonic, s.Encoding)),
		Group:       s.Workgroup, WorkItem: s.WorkItem,
	}
	k.mu.Lock()
	kernel := k.known[cause.Kernel]
	k.mu.Unlock()
	if kernel != nil {
		site.Frames = s.Frames(kernel.Frames)
	}
	return site
}
