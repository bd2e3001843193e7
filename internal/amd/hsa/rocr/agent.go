package rocr

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/base/ffi"
)

// device is an agent with its pools, of which one that it lacks is zero.
type device struct {
	agent                           agent
	node                            int
	coarse, fine, extended, kernarg pool
}

type cpu = device

type gpu struct {
	hsa.GPU
	device
	nearest *cpu
	generic bool
	// isolates reports whether a flag keeps an allocation out of ROCr's shared blocks.
	isolates func() bool
	// charged is the memory that this package has allocated.
	charged atomic.Int64
	// lostQueue says that a queue has been destroyed: see room.go.
	lostQueue atomic.Bool
	ledger    hsa.ScratchLedger
	// queues holds the open ones that this package has made, and reserve is the size of the scratch
	// that ROCr has set aside for when memory is full. The ledger's lock guards both.
	queues  []*queue
	reserve int64

	scratch hsa.ScratchLayout
	// queueVRAM is what a queue takes of the GPU's memory, and saveArea of the host's, if those are known.
	queueVRAM, saveArea int64
	clock               hsa.Clock
	// ROCr adds to an agent's list of queues, and to its tables of DMA engines, without a lock.
	creating, copying sync.Mutex
	// keptQueue is the cooperative queue, if a tool intercepts it. Destroying the tool's wrapper would free
	// it under ROCr, and shutting down with it alive frees its scratch twice. So neither is done. creating guards it.
	keptQueue uintptr
}

// query asks many questions of ROCr, and keeps the first error.
type query struct {
	api *api
	err error
}

func (q *query) keep(err error) { q.err = cmp.Or(q.err, err) }

func ask[T any](q *query, e entry, args ...ffi.Arg) T {
	result, err := get[T](e, args...)
	q.keep(err)
	return result
}

func askList[T ~uint64](q *query, e entry, args ...ffi.Arg) []T {
	all, err := list[T](e, args...)
	q.keep(err)
	return all
}

func (q *query) number(a agent, what attribute) uint32 {
	return ask[uint32](q, q.api.agentInfo, ffi.Int(a), ffi.Int(what))
}

func (q *query) text(a agent, what attribute) string {
	text := ask[[64]byte](q, q.api.agentInfo, ffi.Int(a), ffi.Int(what))
	return untilZero(text[:])
}

func untilZero(text []byte) string {
	text, _, _ = bytes.Cut(text, []byte{0})
	return string(text)
}

// agents returns the CPUs that have memory, and the GPUs. It leaves out other agents, such as NPUs.
func (q *query) agents() (cpus []*cpu, gpus []*gpu) {
	for _, a := range askList[agent](q, q.api.agents) {
		switch q.number(a, agentDevice) {
		case deviceCPU:
			if d, _ := q.device(a); d.fine != 0 && d.kernarg != 0 {
				cpus = append(cpus, &d)
			}
		case deviceGPU:
			gpus = append(gpus, q.gpu(a, len(gpus)))
		}
	}
	if len(cpus) == 0 && len(gpus) > 0 {
		q.keep(fmt.Errorf("%w: no CPU has memory that GPUs can use", hal.ErrNoDevice))
	}
	if q.err != nil {
		return nil, nil
	}
	for _, g := range gpus {
		q.connect(g, cpus, gpus)
	}
	return cpus, gpus
}

// sizes are the bytes in an agent's pools.
type sizes struct{ coarse, lds uint64 }

func (q *query) device(a agent) (device, sizes) {
	d, total := device{agent: a, node: int(q.number(a, agentNode))}, sizes{}
	for _, p := range askList[pool](q, q.api.pools, ffi.Int(a)) {
		segment := ask[uint32](q, q.api.poolInfo, ffi.Int(p), ffi.Int(poolSegment))
		size := ask[uint64](q, q.api.poolInfo, ffi.Int(p), ffi.Int(poolSize))
		if segment == segmentGroup {
			total.lds = size
		}
		if segment != segmentGlobal || !ask[bool](q, q.api.poolInfo, ffi.Int(p), ffi.Int(poolAllocatable)) {
			continue
		}
		switch flags := ask[uint32](q, q.api.poolInfo, ffi.Int(p), ffi.Int(poolFlags)); {
		case flags&poolKernarg != 0:
			d.kernarg = cmp.Or(d.kernarg, p)
		case flags&poolExtendedFine != 0:
			d.extended = cmp.Or(d.extended, p)
		case flags&poolFine != 0:
			d.fine = cmp.Or(d.fine, p)
		case flags&poolCoarse != 0:
			d.coarse = cmp.Or(d.coarse, p)
			total.coarse += size
		}
	}
	return d, total
}

func (q *query) gpu(a agent, ordinal int) *gpu {
	d, total := q.device(a)
	g := &gpu{device: d}
	g.Handle, g.Ordinal, g.Node = uint64(a), ordinal, d.node
	g.Memory, g.LDSBytes = int64(total.coarse), uint32(total.lds)
	g.ComputeUnits, g.WavefrontSize = int(q.number(a, agentComputeUnits)), int(q.number(a, agentWavefrontSize))
	g.Cooperative = ask[bool](q, q.api.agentInfo, ffi.Int(a), ffi.Int(agentCooperativeQueues))
	g.CooperativeTrapAborts = true
	g.PCIDomain, g.PCILocation = q.number(a, agentPCIDomain), q.number(a, agentPCILocation)
	g.PCI = fmt.Sprintf("%04x:%02x:%02x.%x", g.PCIDomain, g.PCILocation>>8, g.PCILocation>>3&0x1f, g.PCILocation&7)
	g.Name = strings.TrimSpace(q.text(a, agentProductName))
	if uuid := q.text(a, agentUUID); uuid != "GPU-XX" {
		g.UUID = uuid
	}
	hdp := ask[hdpFlush](q, q.api.agentInfo, ffi.Int(a), ffi.Int(agentHDPFlush))
	g.HDPMemFlush, g.HDPRegFlush = hdp.Memory, hdp.Register
	g.Target, g.generic = q.targets(a)
	g.DriverID, _ = get[uint32](q.api.agentInfo, ffi.Int(a), ffi.Int(agentDriverID)) // Old releases refuse.
	g.clock.Hz, _ = get[uint64](q.api.agentInfo, ffi.Int(a), ffi.Int(agentCounterHz))
	g.scratch = q.scratchLayout(g)
	return g
}

// isas returns the target ids that ROCr accepts for an agent.
func (q *query) isas(a agent) (ids []string) {
	for _, isa := range askList[handle](q, q.api.isas, ffi.Int(a)) {
		name := make([]byte, ask[uint32](q, q.api.isaInfo, ffi.Int(isa), ffi.Int(isaNameLength))+1)
		q.keep(q.api.isaInfo.do(ffi.Int(isa), ffi.Int(isaName), ffi.Slice(name)))
		ids = append(ids, strings.TrimPrefix(untilZero(name), target.Triple))
	}
	return ids
}

// targets returns the chip's own target id, and whether ROCr also accepts a generic one.
func (q *query) targets(a agent) (own string, generic bool) {
	for _, id := range q.isas(a) {
		if strings.Contains(id, "-generic") {
			generic = true
		} else {
			own = cmp.Or(own, id)
		}
	}
	return own, generic
}

// connect finds g's nearest CPU, and who can reach its memory.
func (q *query) connect(g *gpu, cpus []*cpu, gpus []*gpu) {
	g.nearest = slices.MinFunc(cpus, func(a, b *cpu) int {
		return cmp.Compare(q.distance(g.agent, a.fine), q.distance(g.agent, b.fine))
	})
	g.NUMANode = g.nearest.node
	if g.coarse == 0 {
		return
	}
	// Linux links a CPU to a GPU only if all its memory lies behind the BAR.
	g.CoarseHostAccess = q.reaches(g.nearest.agent, g.coarse)
	for i, peer := range gpus {
		if peer != g && q.reaches(peer.agent, g.coarse) {
			g.Peers |= 1 << i
		}
	}
}

func (q *query) reaches(a agent, p pool) bool {
	return ask[uint32](q, q.api.linkInfo, ffi.Int(a), ffi.Int(p), ffi.Int(linkAccess)) != accessNever
}

// hops returns the links from an agent to a pool.
func (q *query) hops(a agent, p pool) []link {
	links := make([]link, ask[uint32](q, q.api.linkInfo, ffi.Int(a), ffi.Int(p), ffi.Int(linkHops)))
	if len(links) > 0 {
		q.keep(q.api.linkInfo.do(ffi.Int(a), ffi.Int(p), ffi.Int(linkInfo), ffi.Slice(links)))
	}
	return links
}

func (q *query) distance(a agent, p pool) int {
	if hops := q.hops(a, p); len(hops) > 0 {
		return joinHops(0, hops).Distance
	}
	return math.MaxInt
}

// complete adds what only the kernel knows, and reports whether the survey has found this GPU.
func (g *gpu) complete(survey *discovery.Machine) (found bool) {
	i := slices.IndexFunc(survey.GPUs, func(other discovery.GPU) bool { return other.Node == g.Node && other.PCI == g.PCI })
	if i < 0 {
		return false
	}
	known := survey.GPUs[i]
	g.Name = cmp.Or(g.Name, known.Name)
	g.DriverID, g.NUMANode, g.NoHostAtomics = known.DriverID, known.NUMANode, known.NoHostAtomics
	g.clock.Hz = cmp.Or(g.clock.Hz, 1000*uint64(known.ClockKHz))
	g.scratch.SlotsPerCU = cmp.Or(uint64(known.ScratchSlotsPerCU), g.scratch.SlotsPerCU)
	g.saveArea = int64(known.Geometry.SaveArea().Total)
	if known.Chip.NeedsEOPBuffer {
		g.queueVRAM = kfd.EOPBufferSize
	}
	if known.RealTarget != g.Target { // Old releases ignore the override of one node.
		g.RealTarget = known.RealTarget
	}
	if g.Unified = known.Unified; g.Unified {
		g.CarveOut, g.SharedMemory, g.Memory = known.CarveOut, known.SharedMemory, min(g.Memory, known.Memory)
	}
	return true
}
