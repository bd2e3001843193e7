package sim

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/access"
)

// Defaults and limits of a [Config].
const (
	DefaultVRAM       = 16 << 30
	DefaultHostMemory = 64 << 30
	MinVRAM           = 16 << 20
	MaxVRAM           = 1 << 40
	MaxGPUs           = 64 // counting each partition
)

// Config describes a machine. The zero value has the kernel driver and no GPU.
type Config struct {
	// GPUs are in the order of their topology nodes. Node 0 is the CPU. Render nodes count up from
	// /dev/dri/renderD128, one for each partition.
	GPUs []GPU
	// NPU adds a last node with neither CPU cores nor SIMDs, and /dev/accel/accel0, for which
	// ROCr 6.3 makes an agent. It runs nothing.
	NPU bool
	// HostMemory is the size of RAM that the topology reports. It limits GTT and pinned memory.
	HostMemory uint64
	// NoPeerAccess leaves out the links between GPUs, which then cannot map each other's VRAM.
	NoPeerAccess bool
	// XGMI joins the GPUs by that fabric, as in an Instinct server, and not by PCIe. Only their links say so.
	XGMI bool
	// NoHostAtomics says that PCIe cannot carry atomic operations to the host. Only the links say so.
	NoHostAtomics bool
	// NoDriver makes a machine on which amdgpu is not loaded: no topology and no device nodes.
	NoDriver bool
	// InterfaceMinor is the minor version of the kernel's interface, which lacks what came
	// later. The default is 16.
	InterfaceMinor uint32
	// SVM offers shared virtual memory, as most kernels do. It is not the default because a machine
	// does not see munmap: a GPU that touches a range after that crashes the process.
	SVM bool
	// Nodes overrides device nodes, by path. Any other is root:render 0660, and can be opened.
	Nodes map[string]Node

	// Seed decides the order in which overlapping packets finish, and the garbage in fresh memory.
	// Unless it is 0, it also shuffles workgroups and waves.
	Seed uint64
	// ExecOff completes the kernels named to [Machine.AddUserKernel] without running them.
	// It also turns the memory model off, as nothing is then known of what they touch.
	ExecOff bool
	// Checks are what users' kernels are checked for. Their bounds are those given to [Machine.Checker].
	Checks access.Checks
	// CheckEveryKernel is for a runtime that names no kernel as the user's. All are then checked, but not against buffers.
	CheckEveryKernel bool
	// IgnoreConflicts also leaves out the conflicts and stale reads that are reported without any checks.
	IgnoreConflicts bool
	// Lenient forgives what the HSA specification forbids but AMD's hardware mostly allows, and HIP
	// relies on: fine-grained memory needs only agent-scope fences, and no acquire need be wider.
	// It also lets a GPU see at once what a render node changes in its page table, and fetch
	// arguments that are not executable, as HIP 6.4.3 leaves them.
	Lenient bool

	// Intercept, if not nil, is called for each ioctl in place of the driver, from any goroutine.
	// It may record the call, fail it with an errno, or pass it on by calling next.
	Intercept func(req kfd.Request, arg unsafe.Pointer, next func() error) error
}

// GPU describes one PCI device.
type GPU struct {
	// Target is LLVM's name for the processor. Those with a [chip.ISA] execute kernels. Any other
	// from gfx900 on can be discovered and given memory and queues, and fails each dispatch by name.
	Target string
	// VRAM is the size of its memory, which partitions share equally. On an APU it is the carve-out.
	VRAM uint64
	// LargeBAR lets the CPU reach VRAM. Without it, such an access is a segmentation fault.
	LargeBAR bool
	// LinkedFromCPU shows the CPU's link to the GPU even with a small BAR, which Linux does not.
	LinkedFromCPU bool
	// NoFlushRegister leaves out the register that flushes the CPU's writes to VRAM, as a virtual
	// function does, and so a cloud's MI300X.
	NoFlushRegister bool
	// PCI is its address. By default the n-th GPU, from 0, is on bus n+1.
	PCI PCIAddress
	// UniqueID is the number in its UUID. By default it is made from the GPU's position.
	UniqueID uint64
	// NoUniqueID makes the GPU report none, as most consumer cards do.
	NoUniqueID bool
	// Partitions splits the GPU into that many nodes, by XCC. They have the same UniqueID,
	// and PCI addresses that differ in the function alone.
	Partitions int
	// APU makes it an integrated GPU. If GTT is larger than the carve-out, then as in Linux 6.10
	// and later, the topology reports GTT's size as the GPU's memory and VRAM is taken from there.
	// A chip whose board is an APU always is one.
	APU bool
	// GTT is how much host memory the GPU may use. The default is half of it.
	GTT uint64
	// Firmware is the version of the packet processor's firmware. The default is 177, from which
	// a gfx942 lets ROCr take scratch back from a running queue.
	Firmware uint32
	// NoGWS stands for firmware that cannot schedule a cooperative queue.
	NoGWS bool
	// NoDebugFirmware makes the GPU report that its firmware does not support debugging.
	NoDebugFirmware bool
}

// PCIAddress is a place on the PCI bus.
type PCIAddress struct {
	Domain                uint16
	Bus, Device, Function uint8
}

// Node overrides a device node.
type Node struct {
	kfd.DeviceNode
	// Missing makes both Stat and Open fail with ENOENT.
	Missing bool
	// OpenError, if not nil, is the errno that Open fails with: EACCES for a user outside the
	// group, EPERM under a device cgroup.
	OpenError error
}

// withDefaults returns a checked copy of c with nothing left to default.
func (c Config) withDefaults() (Config, error) {
	c.HostMemory = cmp.Or(c.HostMemory, DefaultHostMemory)
	c.InterfaceMinor = cmp.Or(c.InterfaceMinor, 16)
	gpus, nodes := make([]GPU, len(c.GPUs)), 0
	for i, g := range c.GPUs {
		g.VRAM = cmp.Or(g.VRAM, DefaultVRAM)
		g.GTT = cmp.Or(g.GTT, c.HostMemory/2)
		g.PCI = cmp.Or(g.PCI, PCIAddress{Bus: uint8(i + 1)})
		if board := chip.ByName(g.Target).Board; board != nil && board.APU {
			g.APU = true
		}
		g.Firmware = cmp.Or(g.Firmware, 177)
		g.Partitions = cmp.Or(g.Partitions, 1)
		g.UniqueID = cmp.Or(g.UniqueID, 0x7667707500000001+uint64(i))
		if g.NoUniqueID {
			g.UniqueID = 0
		}
		if err := g.check(); err != nil {
			return Config{}, err
		}
		gpus[i], nodes = g, nodes+g.Partitions
	}
	if nodes > MaxGPUs {
		return Config{}, fmt.Errorf("%w: %d virtual GPUs asked for, and the most is %d", ErrConfig, nodes, MaxGPUs)
	}
	c.GPUs = gpus
	return c, nil
}

// vramIsGTT reports whether a request for VRAM gets GTT.
func (g GPU) vramIsGTT() bool { return g.APU && g.GTT > g.VRAM }

func (g GPU) check() error {
	c, err := lookupChip(g.Target)
	if err != nil {
		return err
	}
	if g.VRAM < MinVRAM || g.VRAM > MaxVRAM {
		return fmt.Errorf("%w: %d bytes of VRAM asked for; give from 16 MiB to 1 TiB", ErrConfig, g.VRAM)
	}
	if g.Partitions < 1 || int(c.Board.XCCs)%g.Partitions != 0 {
		return fmt.Errorf("%w: %s has %d XCCs, which do not make %d partitions", ErrConfig, g.Target, c.Board.XCCs, g.Partitions)
	}
	return nil
}
