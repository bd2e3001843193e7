package rocr

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
)

// The minor versions of AMD's extensions to HSA, by which releases are told apart.
const (
	minorOfROCm63 = 6
	minorOfROCm64 = 7
	minorOfROCm71 = 14
)

// session is what the open runtimes share, from hsa_init to hsa_shut_down.
type session struct {
	lib    *Library
	api    *api
	sys    kfd.System
	faults *faults
	events route

	info hsa.Info
	cpus []*cpu
	gpus []*gpu
	// lockKeys holds the addresses by which ROCr knows pinned memory: see claimKey.
	lockKeys sync.Map
	pins     pinSet
	// poolFlags says that allocations may have flags. Unknown ones are ignored.
	poolFlags bool
	// sharedSleep says that several threads can sleep on one event, as the kernel counts its age.
	sharedSleep bool
	// minor is the version of AMD's extensions to HSA, or zero in old releases.
	minor uint16
	// restarts says that ROCr can start again after it has shut down.
	restarts bool
	// wsl says that Windows drives the GPUs.
	wsl bool
	// scratchRules are those that ROCr read from its variables.
	scratchRules hsa.ScratchRules
}

func newSession(lib *Library, sys kfd.System) (*session, error) {
	s := &session{lib: lib, api: lib.api, sys: sys, faults: lib.faults}
	if err := s.survey(); err != nil {
		return nil, fmt.Errorf("asking ROCr about the GPUs: %w", err)
	}
	s.events = valueCallback.add(s.onEvent)
	if err := s.api.onSystemEvent.do(s.events.function(), s.events.data()); err != nil {
		s.events.remove()
		return nil, err
	}
	return s, nil
}

func (s *session) survey() error {
	q := &query{api: s.api}
	s.cpus, s.gpus = q.agents()
	if q.err != nil {
		return q.err
	}
	if len(s.cpus) > 0 {
		// This attribute is younger than the flags.
		_, err := get[uint64](s.api.poolInfo, ffi.Int(s.cpus[0].fine), ffi.Int(poolRecommendedGranule))
		s.poolFlags = err == nil
	}
	s.minor, _ = get[uint16](s.api.systemInfo, ffi.Int(systemMinorVersion)) // Old releases refuse.
	machine := discovery.Survey(s.sys)
	for _, g := range s.gpus {
		g.UncachedNeed = s.uncachedNeed(g, machine.Interface)
		g.isolates = sync.OnceValue(func() bool { return s.probeIsolation(g) })
		g.clock.Read = func(ticks uint64) (hsa.Reading, error) { return s.readClock(g, ticks) }
		if found := g.complete(machine); !found && g.CoarseHostAccess {
			g.CoarseHostAccess = s.probeHostAccess(g)
		}
		g.HostVisible = g.CoarseHostAccess && (g.fine != 0 || s.poolFlags)
	}
	s.scratchRules = hsa.ReadScratchRules()
	// Virtual memory needs a newer ROCr and kernel driver than shared sleep does.
	s.sharedSleep = s.has(systemVirtualMemory)
	// Where the kernel cannot debug, later releases give up halfway through hsa_shut_down. They
	// report success, and each later hsa_init fails.
	s.restarts = s.minor < minorOfROCm64 || machine.Debuggable()
	_, err := fs.Stat(kfd.Root(s.sys), "dev/dxg")
	s.wsl = err == nil
	s.info = s.describe()
	if s.wsl || !machine.Debuggable() {
		// ROCr then has no trap handler for the newer chips, and nothing says what Windows does after a trap.
		s.info.Missing[hal.CapConfinedFaults] = "Linux 6.5 or later outside WSL, and firmware that supports debugging on every GPU"
	}
	s.avoidTimelineHang(machine.GPUs)
	return nil
}

// has returns a boolean attribute of the system, which is false if ROCr does not know it.
func (s *session) has(a attribute) bool {
	yes, err := get[bool](s.api.systemInfo, ffi.Int(a))
	return err == nil && yes
}

func (s *session) describe() hsa.Info {
	info := hsa.Info{
		Name:           "ROCr " + s.lib.Version(),
		Missing:        map[hal.Capability]string{hal.CapReadOnlyPages: "runtime=native"},
		PageSize:       kfd.PageSize,
		CodeObjectV6:   s.minor >= minorOfROCm63,
		GenericTargets: slices.ContainsFunc(s.gpus, func(g *gpu) bool { return g.generic }),
		SVM:            s.has(systemSVM),
		SVMByDefault:   s.has(systemSVMByDefault),
		XNACK:          s.has(systemXNACK),
	}
	lack := func(c hal.Capability, e entry, release string, a attribute, kernel string) {
		if e.Func == 0 {
			info.Missing[c] = "the ROCr of ROCm " + release + " or later"
		} else if !s.has(a) {
			info.Missing[c] = "version " + kernel + " or later of the kernel driver's interface"
		}
	}
	lack(hal.CapDMABuf, s.api.exportDMABuf, "5.6", systemDMABuf, "1.12")
	lack(hal.CapIPC, s.api.exportDMABuf, "5.6", systemDMABuf, "1.12")
	lack(hal.CapVirtualMemory, s.api.reserve, "6.1", systemVirtualMemory, "1.15")
	if os.Getenv("HSA_ENABLE_SDMA") == "0" {
		// ROCr then copies with kernels, on a short queue that it also needs to load code.
		info.Missing[hal.CapOrderedDMA] = "the DMA engines, which HSA_ENABLE_SDMA=0 turns off"
	}
	return info
}

// require returns an error if ROCr lacks a capability.
func (s *session) require(c hal.Capability) error {
	if need, missing := s.info.Missing[c]; missing {
		return &hal.UnsupportedError{Feature: fmt.Sprintf("%v on %s", c, s.info.Name), Need: need}
	}
	return nil
}

func (s *session) gpu(index int) (*gpu, error) {
	if index < 0 || index >= len(s.gpus) {
		return nil, fmt.Errorf("%w: GPU %d of %d", hal.ErrOutOfRange, index, len(s.gpus))
	}
	return s.gpus[index], nil
}

// indexOf returns the index of the GPU that a is, or -1.
func (s *session) indexOf(a agent) int {
	return slices.IndexFunc(s.gpus, func(g *gpu) bool { return g.agent == a })
}

func (s *session) agentsOf(gpus []int) ([]agent, error) {
	agents := make([]agent, len(gpus))
	for i, index := range gpus {
		g, err := s.gpu(index)
		if err != nil {
			return nil, err
		}
		agents[i] = g.agent
	}
	return agents, nil
}

// someAgents is agentsOf for the calls that would take an empty list to mean all GPUs.
func (s *session) someAgents(gpus []int) ([]agent, error) {
	if len(gpus) == 0 {
		return nil, errNoGPUs
	}
	return s.agentsOf(gpus)
}

var errNoGPUs = fmt.Errorf("%w: the list of GPUs is empty", hal.ErrInvalidArgument)

// client is one use of a session: an [hsa.Runtime].
type client struct {
	*session
	closer
}

func newClient(s *session) *client {
	r := &client{session: s}
	r.release = func() error {
		s.faults.listen(r, nil)
		return s.lib.release()
	}
	return r
}

// Info implements [hsa.Runtime].
func (r *client) Info() hsa.Info { return r.info }

// GPUs implements [hsa.Runtime].
func (r *client) GPUs() []hsa.GPU {
	all := make([]hsa.GPU, len(r.gpus))
	for i, g := range r.gpus {
		all[i] = g.GPU
	}
	return all
}

// OnFault implements [hsa.Runtime].
func (r *client) OnFault(handler func(gpu int, fault *hal.FaultError)) { r.faults.listen(r, handler) }

// closer releases something once, since ROCr may crash on a handle that it has released.
type closer struct {
	once    sync.Once
	release func() error
}

// Close releases the thing if this is the first call.
func (c *closer) Close() (err error) {
	c.once.Do(func() { err = c.release() })
	return err
}
