// Package discovery surveys a machine for AMD GPUs: which there are, which of them the environment
// leaves visible, and why the others cannot be used.
//
// It numbers nodes and reads variables as ROCr 6.3 does, so both runtimes agree on the GPUs.
package discovery

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/amd/target"
)

// Machine is the result of a survey.
type Machine struct {
	// GPUs are usable and visible, in the order that ROCR_VISIBLE_DEVICES gives them.
	GPUs []GPU
	// Hidden are the GPUs that ROCR_VISIBLE_DEVICES leaves out.
	Hidden []GPU
	// Unusable are present but cannot be opened. Each has its Err.
	Unusable []GPU
	// Interface is the version of the kernel's interface, or zero if /dev/kfd cannot be opened.
	Interface Version
	// XNACK says whether this process's GPUs retry page faults.
	XNACK bool

	sys        kfd.System
	root       fs.FS
	env        variables
	hostMemory int64
	// driverLoaded says that there is a topology, and others how many of its nodes are neither CPUs nor GPUs.
	driverLoaded bool
	others       int
	// err stops every GPU from being used.
	err error
	// maskEnd says why a part of ROCR_VISIBLE_DEVICES is not read.
	maskEnd string
}

// Version is a version of the kernel's interface.
type Version struct{ Major, Minor uint32 }

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// GPU is one GPU, or one partition of a GPU. Its Ordinal is -1 unless it is visible. Its Node is
// the runtimes' number, which skips the nodes that cannot be opened; for those it is the kernel's.
type GPU struct {
	hsa.GPU
	// Err says why the GPU is unusable.
	Err error
	// ID is the parsed Target, and Chip is the hardware itself, whatever overrides Target.
	ID   target.ID
	Chip chip.Chip
	// RenderMinor is the number of its render node.
	RenderMinor uint32
	Geometry    kfd.Geometry
	// WavesPerSIMD and ScratchSlotsPerCU bound the waves that run at once.
	WavesPerSIMD, ScratchSlotsPerCU uint32
	// Capability holds the kfd.Cap bits.
	Capability uint32
	// ClockKHz is the rate of the counter that timestamps read.
	ClockKHz uint32

	node *node
	// override names the variable that changed Target.
	override string
}

// Survey examines the machine behind sys and this process's environment. It leaves nothing open.
func Survey(sys kfd.System) *Machine {
	m := &Machine{sys: sys, root: kfd.Root(sys), env: readVariables(os.Environ())}
	nodes, err := readTopology(sys.Topology())
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) || len(nodes) > 0 {
			m.err = &problem{subject: kfd.TopologyPath, detail: "cannot be read", cause: err,
				remedy: readKernelLog}
		}
		return m
	}
	m.driverLoaded = true
	for _, n := range nodes {
		if n.isCPU() {
			m.hostMemory += n.memory(kfd.HeapSystem)
		} else if !n.isGPU() {
			m.others++
		}
	}
	m.selectVisible(m.examine(nodes))
	if err := m.env.check(); err != nil && m.err == nil && m.hasGPU() {
		m.err = err
	}
	return m
}

// examine returns the GPUs that ROCR_VISIBLE_DEVICES counts, and puts the rest in Unusable.
func (m *Machine) examine(nodes []*node) []GPU {
	var counted []GPU
	driverErr := m.queryDriver()
	number := 0
	for _, n := range nodes {
		if !n.isGPU() {
			number++
			continue
		}
		g := m.describe(n, nodes)
		if g.Err = driverErr; g.Err == nil {
			g.Err = m.queryRenderNode(&g)
		}
		if g.Err != nil {
			m.Unusable = append(m.Unusable, g)
			continue
		}
		g.Node = number
		number++
		m.applyOverride(&g)
		counted = append(counted, g)
	}
	return counted
}

// selectVisible sorts the GPUs that can be opened into GPUs, Hidden and Unusable.
func (m *Machine) selectVisible(counted []GPU) {
	var order []int
	order, m.maskEnd = m.env.visible(counted)
	chosen := make([]bool, len(counted))
	for _, i := range order {
		chosen[i] = true
		g := counted[i]
		if g.Err = checkGeneration(&g); g.Err != nil {
			m.Unusable = append(m.Unusable, g)
			continue
		}
		g.Ordinal = len(m.GPUs)
		m.GPUs = append(m.GPUs, g)
	}
	for i, g := range counted {
		if !chosen[i] {
			m.Hidden = append(m.Hidden, g)
		}
	}
	for owner := range m.GPUs {
		for peer := range min(len(m.GPUs), 64) {
			if peer != owner && m.GPUs[peer].node.linkTo(m.GPUs[owner].node) != nil {
				m.GPUs[owner].Peers |= 1 << peer
			}
		}
	}
}

func (m *Machine) hasGPU() bool { return len(m.GPUs)+len(m.Hidden)+len(m.Unusable) > 0 }

// ErrAbsent marks a machine that has no AMD GPU at all, unlike one whose GPUs are hidden.
// It matches [hal.ErrNoDevice].
var ErrAbsent = fmt.Errorf("%w", hal.ErrNoDevice)

// Err says why no GPU can be used, or is nil. It matches
//   - [ErrAbsent] if the machine has no AMD GPU;
//   - [hal.ErrNoDevice] then, and if ROCR_VISIBLE_DEVICES hides them all;
//   - [hal.ErrNoDeviceNode] if a device node or the kernel's driver is missing;
//   - [hal.ErrPermission] if a device node may not be opened;
//   - [hal.ErrInvalidArgument] if a variable is malformed;
//   - [hal.ErrUnsupported] if the GPUs are too old.
func (m *Machine) Err() error {
	switch {
	case m.err != nil:
		return m.err
	case len(m.GPUs) > 0:
		return nil
	case len(m.Unusable) > 0:
		return m.Unusable[0].Err
	case len(m.Hidden) > 0:
		return m.maskProblem()
	}
	return m.absence()
}

// problem is an error that knows its remedy.
type problem struct {
	// kind is the sentinel that it matches, and cause the error of the system. Either may be nil.
	kind, cause             error
	subject, detail, remedy string
}

func (p *problem) Error() string {
	text := p.subject + " " + p.explanation() + "; " + p.remedy
	if p.kind == nil {
		return text
	}
	return p.kind.Error() + ": " + text
}

func (p *problem) explanation() string {
	if p.cause == nil {
		return p.detail
	}
	return p.detail + ": " + p.cause.Error()
}

func (p *problem) Is(target error) bool { return p.kind != nil && errors.Is(p.kind, target) }

func (p *problem) Unwrap() error { return p.cause }
