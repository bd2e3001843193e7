package sim

import (
	"errors"
	"slices"
	"syscall"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/cp"
	"github.com/gohal/gohal/internal/sim/hostos"
)

// The GPU addresses that can be mapped.
const (
	firstAddress = 0x10000
	addressLimit = 1 << 47
)

// getClockCounters answers for a CPU node too, with no GPU counter.
func (m *Machine) getClockCounters(args *kfd.GetClockCountersArgs) error {
	args.GPUCounter = 0
	if _, err := m.gpuByID(args.GPUID); err == nil {
		args.GPUCounter = cp.Clock()
	}
	now := hostos.Now()
	args.CPUCounter, args.SystemCounter, args.SystemFrequency = now, now, 1e9
	return nil
}

func (m *Machine) getProcessApertures(args *kfd.GetProcessAperturesArgs) error {
	// A process does not get the GPUs that its device cgroup denies.
	gpus := slices.DeleteFunc(slices.Clone(m.gpus), func(g *gpu) bool {
		return errors.Is(m.config.Nodes[kfd.RenderPath(g.minor)].OpenError, syscall.EPERM)
	})
	if args.Count == 0 || len(gpus) == 0 {
		args.Count = uint32(len(gpus))
		return nil
	}
	args.Count = min(args.Count, uint32(len(gpus)))
	apertures, err := userSlice[kfd.Apertures](args.Apertures, args.Count)
	for i := range apertures {
		apertures[i] = kfd.Apertures{
			LDSBase: cp.LDSAperture, LDSLimit: cp.LDSAperture + cp.ApertureSize - 1,
			ScratchBase: cp.ScratchAperture, ScratchLimit: cp.ScratchAperture + cp.ApertureSize - 1,
			GPUVMBase: firstAddress, GPUVMLimit: addressLimit - 1, GPUID: gpus[i].id,
		}
	}
	return err
}

// getTileConfig reports no tiling modes: the virtual GPU has no images.
func (m *Machine) getTileConfig(args *kfd.GetTileConfigArgs) error {
	args.NumTileConfigs, args.NumMacroTileConfigs = 0, 0
	_, err := m.gpuByID(args.GPUID)
	return err
}

func (m *Machine) acquireVM(args *kfd.AcquireVMArgs) error {
	g, err := m.gpuByID(args.GPUID)
	if err != nil {
		return err
	}
	if node := m.nodes.lookup(int(args.RenderFD)); node == nil || node.gpu != g {
		return refuse(syscall.EINVAL, "descriptor %d is not %s", args.RenderFD, kfd.RenderPath(g.minor))
	}
	g.vmAcquired = true
	return nil
}

// setMemoryPolicy only checks: from gfx9 on, caching goes by the page.
func (m *Machine) setMemoryPolicy(args *kfd.SetMemoryPolicyArgs) error {
	if policy := max(args.DefaultPolicy, args.AlternatePolicy); policy > kfd.CachePolicyNoncoherent {
		return refuse(syscall.EINVAL, "unknown cache policy %d", policy)
	}
	_, err := m.acquiredGPU(args.GPUID)
	return err
}

// setScratchBackingVA only checks: from gfx9 on, each queue has the full address of its scratch.
func (m *Machine) setScratchBackingVA(args *kfd.SetScratchBackingVAArgs) error {
	_, err := m.acquiredGPU(args.GPUID)
	return err
}

// setTrapHandler only checks: the packet processor itself reports a trap as ROCr's handler would.
func (m *Machine) setTrapHandler(args *kfd.SetTrapHandlerArgs) error {
	_, err := m.acquiredGPU(args.GPUID)
	return err
}

func (m *Machine) setXNACKMode(args *kfd.SetXNACKModeArgs) error {
	switch {
	case args.Enabled >= 0 && len(m.queues) > 0:
		return refuse(syscall.EBUSY, "the process has queues")
	case args.Enabled > 0:
		return refuse(syscall.EPERM, "the virtual GPU cannot retry page faults")
	}
	args.Enabled = 0
	return nil
}

// runtimeEnable, as in Linux, does not look at the firmware: [kfd.CapDebugFirmware] is for runtimes to heed.
// Like Linux 6.12 it reports no capabilities, so ROCr takes the dumping of GPU cores upon itself.
func (m *Machine) runtimeEnable(args *kfd.RuntimeEnableArgs) error {
	enable := args.Mode&kfd.RuntimeEnableMode != 0
	switch {
	case enable && m.runtimeEnabled.Load():
		return refuse(syscall.EBUSY, "a runtime is enabled already")
	case enable && len(m.queues) > 0:
		return refuse(syscall.EEXIST, "the process has queues")
	}
	m.runtimeEnabled.Store(enable)
	return nil
}
