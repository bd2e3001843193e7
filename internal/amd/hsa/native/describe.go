//go:build linux

package native

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/amd/target"
)

func (s *session) Describe(gpu int) hsa.Description {
	// The kernel maps VRAM in fragments of this size, which take one entry of the TLB.
	const fragmentBytes = 2 << 20
	g, h := &s.machine.GPUs[gpu], s.machine.Hardware(gpu)
	h.ISAs = []string{g.Target}
	if family := g.ID.Processor.Chip().Family; family != "" {
		h.ISAs = append(h.ISAs, target.Device(target.Processor(family), g.ID.SRAMECC == target.On, g.ID.XNACK == target.On).String())
	}
	pool := hal.Pool{Kind: hal.PoolCoarse, Size: g.Memory, Granule: kfd.PageSize, RecommendedGranule: fragmentBytes, Alignment: kfd.PageSize}
	h.Pools = append(h.Pools, pool)
	if g.HostVisible {
		pool.Kind = hal.PoolFine
		h.Pools = append(h.Pools, pool)
	}
	h.Pools = append(h.Pools, hal.Pool{Kind: hal.PoolGroup, Size: int64(g.LDSBytes)})
	return hsa.Description{Hardware: h}
}
