package discovery

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/amd/target"
)

// describe returns what the topology says of a GPU.
func (m *Machine) describe(n *node, nodes []*node) GPU {
	g := GPU{
		node:        n,
		RenderMinor: n.uint32("drm_render_minor"),
		Geometry: kfd.Geometry{
			TargetVersion:    n.uint32("gfx_target_version"),
			SIMDs:            n.uint32("simd_count"),
			SIMDsPerCU:       max(n.uint32("simd_per_cu"), 1),
			Arrays:           max(n.uint32("array_count"), 1),
			ArraysPerEngine:  max(n.uint32("simd_arrays_per_engine"), 1),
			XCCs:             max(n.uint32("num_xcc"), 1),
			LDSKiB:           n.uint32("lds_size_in_kb"),
			SaveAreaSize:     n.uint32("cwsr_size"),
			ControlStackSize: n.uint32("ctl_stack_size"),
		},
		WavesPerSIMD:      n.uint32("max_waves_per_simd"),
		ScratchSlotsPerCU: n.uint32("max_slots_scratch_cu"),
		Capability:        n.uint32("capability"),
	}
	g.Ordinal, g.Node, g.DriverID = -1, n.index, n.gpuID
	if n.withheld {
		g.Name = "AMD GPU"
		return g
	}
	g.PCIDomain, g.PCILocation = n.uint32("domain"), n.uint32("location_id")
	g.PCI = fmt.Sprintf("%04x:%02x:%02x.%x", g.PCIDomain, g.PCILocation>>8&0xff, g.PCILocation>>3&0x1f, g.PCILocation&7)
	if id := n.properties["unique_id"]; id != 0 {
		g.UUID = fmt.Sprintf("GPU-%016x", id)
	}
	g.NUMANode = n.nearestCPU(nodes)
	g.NoHostAtomics = n.linkTo(nodes[g.NUMANode])["flags"]&kfd.LinkNoAtomics64 != 0
	g.ComputeUnits = int(g.Geometry.SIMDs / g.Geometry.SIMDsPerCU)
	g.WavefrontSize = int(n.properties["wave_front_size"])
	g.LDSBytes = g.Geometry.LDSKiB << 10
	g.Memory = n.memory(kfd.HeapVRAMPublic) + n.memory(kfd.HeapVRAMPrivate)
	g.Cooperative = n.uint32("num_gws") != 0
	g.HostVisible = n.memory(kfd.HeapVRAMPublic) > 0
	g.CoarseHostAccess = g.HostVisible
	g.Chip = chip.ByVersion(chip.FromKFD(g.Geometry.TargetVersion))
	// Before Linux 5.15 there is no version, and only ROCr can name the chip.
	if g.Chip.Name != "" {
		m.setTarget(&g, target.Processor(g.Chip.Name))
	}
	g.Name = m.productName(&g)
	return g
}

func (m *Machine) setTarget(g *GPU, p target.Processor) {
	g.ID = target.Device(p, g.Capability&kfd.CapSRAMECC != 0, m.XNACK)
	g.Target = g.ID.String()
}

func (m *Machine) applyOverride(g *GPU) {
	name, p := m.env.override(g.Node)
	if p == "" || p == g.ID.Processor {
		return
	}
	g.override, g.RealTarget = name, g.Target
	m.setTarget(g, p)
}

func checkGeneration(g *GPU) error {
	if !g.Chip.TooOld {
		return nil
	}
	return &problem{kind: hal.ErrUnsupported, subject: g.label(), detail: "is older than gfx900",
		remedy: "use a Vega, Radeon RX 5000 or Instinct GPU, or a later one"}
}

// label names a GPU in a sentence.
func (g *GPU) label() string {
	if g.node.withheld {
		return fmt.Sprintf("the GPU at node %d", g.Node)
	}
	return fmt.Sprintf("the %s at %s", cmp.Or(string(g.ID.Processor), "GPU"), g.PCI)
}

// productName asks the board, then libdrm's table, then the topology.
func (m *Machine) productName(g *GPU) string {
	device := fmt.Sprintf("sys/class/drm/renderD%d/device/", g.RenderMinor)
	if name := readLine(m.root, device+"product_name"); name != "" {
		return name
	}
	revision := strings.ToUpper(strings.TrimPrefix(readLine(m.root, device+"revision"), "0x"))
	key := fmt.Sprintf("%04X,\t%s,\t", g.node.properties["device_id"], revision)
	for line := range strings.Lines(readLine(m.root, "usr/share/libdrm/amdgpu.ids")) {
		if name, ok := strings.CutPrefix(line, key); ok {
			return strings.TrimSpace(name)
		}
	}
	// Newer chips have this in place of a name.
	if g.node.name != "" && g.node.name != "ip discovery" {
		return g.node.name
	}
	return "AMD " + cmp.Or(string(g.ID.Processor), "GPU")
}

// queryDriver reads what only /dev/kfd can tell.
func (m *Machine) queryDriver() error {
	fd, err := m.sys.Open(kfd.DevicePath)
	if err != nil {
		return m.openProblem(kfd.DevicePath, err)
	}
	var version kfd.GetVersionArgs
	xnack := kfd.SetXNACKModeArgs{Enabled: -1}
	err = kfd.Call(m.sys, fd, &version)
	if err == nil && version.Minor >= 5 {
		// A kernel built without shared virtual memory refuses the question.
		if err = kfd.Call(m.sys, fd, &xnack); errors.Is(err, syscall.EPERM) {
			err = nil
		}
	}
	m.Interface, m.XNACK = Version{version.Major, version.Minor}, xnack.Enabled > 0
	return m.failQuery(kfd.DevicePath, errors.Join(err, m.sys.CloseFD(fd)))
}

// queryRenderNode completes g with what only its render node can tell.
func (m *Machine) queryRenderNode(g *GPU) error {
	if g.node.withheld {
		return &problem{kind: hal.ErrPermission, subject: g.label(), detail: "is withheld by this process's device cgroup",
			remedy: "ask the job scheduler for it, or start the container with --device /dev/dri"}
	}
	path := kfd.RenderPath(g.RenderMinor)
	fd, err := m.sys.Open(path)
	if err != nil {
		return m.openProblem(path, err)
	}
	info, err := kfd.QueryDevice(m.sys, fd)
	g.ClockKHz, g.Unified = info.CounterKHz, info.Flags&kfd.DeviceFlagAPU != 0
	if err == nil && g.Unified {
		var sizes kfd.MemorySizes
		sizes, err = kfd.QueryMemorySizes(m.sys, fd)
		// The GTT limit is a setting, which may promise more than the machine has.
		g.CarveOut, g.SharedMemory = int64(sizes.VRAM), min(int64(sizes.GTT), m.hostMemory)
		g.Memory = min(g.Memory, max(g.CarveOut, m.hostMemory))
	}
	return m.failQuery(path, errors.Join(err, m.sys.CloseFD(fd)))
}

// failQuery makes the failure of a query the whole machine's: going on without one GPU would
// give its ordinal to another.
func (m *Machine) failQuery(path string, err error) error {
	if err == nil {
		return nil
	}
	m.err = &problem{subject: path, detail: "does not answer", cause: err, remedy: readKernelLog}
	return m.err
}

const readKernelLog = "look for errors of amdgpu in the kernel's log (dmesg)"

// openProblem explains why a device node cannot be opened.
func (m *Machine) openProblem(path string, err error) error {
	const passDevices = "start the container with --device /dev/kfd --device /dev/dri"
	p := &problem{subject: path}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		p.kind, p.detail, p.remedy = hal.ErrNoDeviceNode, "does not exist, though the kernel has an AMD GPU", passDevices
		if m.container() == "" {
			p.remedy = "in a container, pass the devices (--device /dev/kfd --device /dev/dri); elsewhere, run: sudo udevadm trigger"
		}
	case errors.Is(err, syscall.EPERM):
		p.kind, p.detail = hal.ErrPermission, "is denied by this process's device cgroup"
		p.remedy = passDevices + " (a mounted volume is not enough), or ask the job scheduler for a GPU"
	case errors.Is(err, fs.ErrPermission):
		p.kind = hal.ErrPermission
		p.detail, p.remedy = m.explainOwnership(path)
	default:
		p.detail, p.cause, p.remedy = "cannot be opened", err, readKernelLog
	}
	return p
}

func (m *Machine) explainOwnership(path string) (detail, remedy string) {
	node, err := m.sys.Stat(path)
	if err != nil {
		return "is in a folder that this user may not enter", "give this user access to it"
	}
	detail = fmt.Sprintf("belongs to %s with mode %04o, and this user may not open it", groupOf(node), uint32(node.Mode))
	switch {
	case node.Mode&0o060 != 0o060 || node.GID == 0:
		remedy = fmt.Sprintf("run: sudo chgrp render %[1]s && sudo chmod 0660 %[1]s, and join the group render", path)
	case node.Group == "" || m.container() != "":
		remedy = fmt.Sprintf("start the container with --group-add %d", node.GID)
	default:
		remedy = fmt.Sprintf("run: sudo usermod -aG %s $USER, and log in again (for a container: --group-add %d)", node.Group, node.GID)
	}
	return detail, remedy
}

func groupOf(node kfd.DeviceNode) string {
	if node.Group == "" {
		return fmt.Sprintf("an unnamed group (id %d)", node.GID)
	}
	return fmt.Sprintf("group %s (id %d)", node.Group, node.GID)
}
