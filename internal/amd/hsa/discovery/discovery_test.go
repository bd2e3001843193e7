//go:build linux

package discovery_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim"
)

// host is a virtual machine with files around its driver.
type host struct {
	*sim.Machine
	files fstest.MapFS
	// withheld is the folder of the topology that a device cgroup denies, if any.
	withheld string
}

func newHost(t *testing.T, config sim.Config, files map[string]string) *host {
	t.Helper()
	machine, err := sim.New(config)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.Zero(t, machine.Stats().Live)
		assert.NoError(t, machine.Close())
	})
	h := &host{Machine: machine, files: fstest.MapFS{}}
	for name, text := range files {
		h.files[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return h
}

var _ kfd.Rooted = (*host)(nil)

func (h *host) Root() fs.FS { return h.files }

func (h *host) Topology() fs.FS { return cgroupFS{h.Machine.Topology(), h.withheld} }

type cgroupFS struct {
	fs.FS
	withheld string
}

func (c cgroupFS) Open(name string) (fs.File, error) {
	if c.withheld != "" && strings.HasPrefix(name, c.withheld+"/") {
		return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.EPERM}
	}
	return c.FS.Open(name)
}

// survey surveys h with no variables of GPUs but those in environ.
func survey(t *testing.T, h *host, environ []string) *discovery.Machine {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); name == maskVariable || strings.HasPrefix(name, overrideVariable) {
			t.Setenv(name, "") // restores it afterwards
			require.NoError(t, os.Unsetenv(name))
		}
	}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	return discovery.Survey(h)
}

func gpus(targets ...string) sim.Config {
	var config sim.Config
	for _, target := range targets {
		config.GPUs = append(config.GPUs, sim.GPU{Target: target})
	}
	return config
}

func nodesOf(gpus []discovery.GPU) []int {
	nodes := []int{}
	for _, g := range gpus {
		nodes = append(nodes, g.Node)
	}
	return nodes
}

// requireFinding returns the one finding whose subject starts so, and checks that all are complete.
func requireFinding(t *testing.T, m *discovery.Machine, subject string) hal.Finding {
	t.Helper()
	var found []hal.Finding
	for _, f := range m.Findings() {
		assert.NotEmpty(t, f.Detail)
		assert.True(t, f.Severity != hal.SeverityProblem || f.Remedy != "", "%+v has no remedy", f)
		if strings.HasPrefix(f.Subject, subject) {
			found = append(found, f)
		}
	}
	require.Len(t, found, 1, "%+v", m.Findings())
	return found[0]
}

func TestDescribesASoundMachine(t *testing.T) {
	config := sim.Config{NPU: true, GPUs: []sim.GPU{
		{Target: "gfx90a", VRAM: 1 << 30, LargeBAR: true, UniqueID: 0xabc, PCI: sim.PCIAddress{Domain: 1, Bus: 0xc1, Device: 2}},
		{Target: "gfx1100", NoUniqueID: true},
	}}
	m := survey(t, newHost(t, config, map[string]string{
		"sys/class/drm/renderD128/device/product_name": "AMD Instinct MI210",
		"sys/class/drm/renderD129/device/revision":     "0xc8",
		"usr/share/libdrm/amdgpu.ids":                  "744C,\tCC,\tAMD Radeon RX 7900 XT\n744C,\tC8,\tAMD Radeon RX 7900 XTX",
		"sys/module/amdgpu/version":                    "6.10.5",
		"proc/sys/kernel/osrelease":                    "6.8.0",
	}), nil)
	require.NoError(t, m.Err())
	require.Len(t, m.GPUs, 2)
	first := m.GPUs[0].GPUInfo
	first.Peers = 0
	assert.Equal(t, hal.GPUInfo{
		Name: "AMD Instinct MI210", Target: "gfx90a:sramecc+:xnack-", Node: 1, UUID: "GPU-0000000000000abc",
		PCI: "0001:c1:02.0", ComputeUnits: 104, WavefrontSize: 64, Memory: 1 << 30,
	}, first)
	assert.True(t, m.GPUs[0].HostVisible)
	assert.False(t, m.GPUs[1].HostVisible)
	assert.Equal(t, "AMD Radeon RX 7900 XTX", m.GPUs[1].Name)
	assert.Empty(t, m.GPUs[1].UUID)

	assert.Contains(t, requireFinding(t, m, "kernel driver").Detail, "amdgpu 6.10.5 is loaded in Linux 6.8.0, with KFD interface 1.")
	assert.Contains(t, requireFinding(t, m, "/dev/dri/renderD129").Detail, "group render")
	assert.Equal(t, hal.SeverityNote, requireFinding(t, m, "accelerators").Severity)
	for _, f := range m.Findings() {
		assert.NotEqual(t, hal.SeverityProblem, f.Severity, f)
	}
}

func TestPeersFollowTheVisibleOrder(t *testing.T) {
	config := gpus("gfx942", "gfx942", "gfx942")
	m := survey(t, newHost(t, config, nil), []string{"ROCR_VISIBLE_DEVICES=2,0"})
	assert.Equal(t, []uint64{0b10, 0b01}, []uint64{m.GPUs[0].Peers, m.GPUs[1].Peers})
	config.NoPeerAccess = true
	assert.Zero(t, survey(t, newHost(t, config, nil), nil).GPUs[0].Peers)
}

func TestAnAPUHasNoMoreThanTheMachine(t *testing.T) {
	for gtt, want := range map[uint64]int64{124 << 30: 124 << 30, 256 << 30: 128 << 30} {
		config := sim.Config{HostMemory: 128 << 30, GPUs: []sim.GPU{{Target: "gfx1151", APU: true, VRAM: 8 << 30, GTT: gtt}}}
		g := survey(t, newHost(t, config, nil), nil).GPUs[0]
		assert.True(t, g.Unified)
		assert.Equal(t, []int64{8 << 30, want, want}, []int64{g.CarveOut, g.SharedMemory, g.Memory})
	}
}

// stated is a machine whose topology is given.
type stated struct {
	*host
	topology fs.FS
}

func (s stated) Topology() fs.FS { return s.topology }

// The sizes are those of Linux's kfd_queue.c for the 40 units of a Radeon 8060S. It took them to
// have 256 KiB of vector registers each, and began to state its sizes when it corrected that to 384.
func TestTheSaveAreaIsAsLargeAsTheKernelStates(t *testing.T) {
	const gpu = "gfx_target_version 110501\nsimd_count 80\nsimd_per_cu 2\ndrm_render_minor 128\n"
	for extra, size := range map[string]uint32{"": 0xd4c000, "cwsr_size 19185664\nctl_stack_size 16384\n": 0x124c000} {
		m := discovery.Survey(stated{newHost(t, gpus("gfx1151"), nil), fstest.MapFS{
			"nodes/0/gpu_id": {Data: []byte("1")}, "nodes/0/properties": {Data: []byte(gpu + extra)},
		}})
		require.Len(t, m.GPUs, 1)
		want := kfd.SaveArea{ControlStackSize: 0x4000, Size: size, DebugSize: 0xa000, Total: uint64(size) + 0xa000}
		assert.Equal(t, want, m.GPUs[0].Geometry.SaveArea())
	}
}

func TestSaysWhyThereIsNoGPU(t *testing.T) {
	card := func(class, uevent string) map[string]string {
		const dir = "sys/bus/pci/devices/0000:03:00.0/"
		return map[string]string{dir + "vendor": "0x1002", dir + "class": class, dir + "uevent": uevent}
	}
	with := func(path string, node sim.Node) sim.Config {
		config := gpus("gfx90a")
		config.Nodes = map[string]sim.Node{path: node}
		return config
	}
	denied := func(mode fs.FileMode, gid uint32, group string) sim.Node {
		return sim.Node{DeviceNode: kfd.DeviceNode{Mode: mode, GID: gid, Group: group}, OpenError: syscall.EACCES}
	}
	noDriver, docker := sim.Config{NoDriver: true}, map[string]string{".dockerenv": ""}
	for name, c := range map[string]struct {
		config  sim.Config
		files   map[string]string
		environ []string
		want    error
		text    string
	}{
		"no card":         {noDriver, nil, nil, discovery.ErrAbsent, "no AMD GPU"},
		"no card, masked": {sim.Config{}, nil, []string{"ROCR_VISIBLE_DEVICES=junk"}, discovery.ErrAbsent, "no AMD GPU"},
		"a sound card":    {noDriver, card("0x040300", "DRIVER=snd_hda_intel"), nil, discovery.ErrAbsent, "no AMD GPU"},
		"no driver":       {noDriver, card("0x030000", "PCI_ID=1002:744C"), nil, hal.ErrNoDeviceNode, "0000:03:00.0 has no kernel driver.*modprobe amdgpu"},
		"passed through":  {noDriver, card("0x120000", "DRIVER=vfio-pci"), nil, hal.ErrNoDeviceNode, "vfio-pci"},
		"no compute":      {sim.Config{}, card("0x038000", "DRIVER=amdgpu"), nil, hal.ErrNoDeviceNode, "CONFIG_HSA_AMD"},
		"not passed":      {with("/dev/kfd", sim.Node{Missing: true}), docker, nil, hal.ErrNoDeviceNode, "/dev/kfd does not exist.*--device /dev/kfd"},
		"no render node":  {with("/dev/dri/renderD128", sim.Node{Missing: true}), nil, nil, hal.ErrNoDeviceNode, "renderD128 does not exist"},
		"cgroup":          {with("/dev/kfd", sim.Node{OpenError: syscall.EPERM}), nil, nil, hal.ErrPermission, "cgroup"},
		"group":           {with("/dev/kfd", denied(0o660, 109, "render")), nil, nil, hal.ErrPermission, `render \(id 109\).*usermod -aG render`},
		"unnamed group":   {with("/dev/kfd", denied(0o660, 992, "")), docker, nil, hal.ErrPermission, "--group-add 992"},
		"root alone":      {with("/dev/kfd", denied(0o600, 0, "root")), nil, nil, hal.ErrPermission, "chmod 0660 /dev/kfd"},
		"broken":          {with("/dev/kfd", sim.Node{OpenError: syscall.ENOMEM}), nil, nil, syscall.ENOMEM, "dmesg"},
		"empty mask":      {gpus("gfx90a"), nil, []string{"ROCR_VISIBLE_DEVICES="}, hal.ErrNoDevice, `ROCR_VISIBLE_DEVICES="" hides every GPU`},
		"mask past end":   {gpus("gfx90a"), nil, []string{"ROCR_VISIBLE_DEVICES=1"}, hal.ErrNoDevice, "no GPU 1 among 1"},
		"bad override":    {gpus("gfx90a"), nil, []string{"HSA_OVERRIDE_GFX_VERSION=gfx90a"}, hal.ErrInvalidArgument, "HSA_OVERRIDE_GFX_VERSION"},
	} {
		t.Run(name, func(t *testing.T) {
			m := survey(t, newHost(t, c.config, c.files), c.environ)
			err := m.Err()
			require.ErrorIs(t, err, c.want)
			assert.Regexp(t, c.text, err.Error())
			for _, other := range []error{discovery.ErrAbsent, hal.ErrNoDevice, hal.ErrNoDeviceNode, hal.ErrPermission} {
				assert.Equal(t, errors.Is(c.want, other), errors.Is(err, other), "matches %v", other)
			}
			assert.Contains(t, severities(m), hal.SeverityProblem)
		})
	}
}

func severities(m *discovery.Machine) (all []hal.Severity) {
	for _, f := range m.Findings() {
		all = append(all, f.Severity)
	}
	return all
}

func TestAGPUThatCannotBeOpenedTakesNoNumber(t *testing.T) {
	config := gpus("gfx1100", "gfx1032", "gfx1032")
	config.Nodes = map[string]sim.Node{"/dev/dri/renderD129": {Missing: true}}
	h := newHost(t, config, nil)
	h.withheld = "nodes/1"
	m := survey(t, h, []string{"ROCR_VISIBLE_DEVICES=0", "HSA_OVERRIDE_GFX_VERSION_1=10.3.0"})
	require.NoError(t, m.Err())
	require.Equal(t, []int{1}, nodesOf(m.GPUs))
	assert.Equal(t, "0000:03:00.0", m.GPUs[0].PCI)
	assert.Equal(t, "gfx1030", m.GPUs[0].Target)
	require.Len(t, m.Unusable, 2)
	assert.ErrorIs(t, m.Unusable[0].Err, hal.ErrPermission)
	assert.ErrorIs(t, m.Unusable[1].Err, hal.ErrNoDeviceNode)
	assert.Equal(t, hal.SeverityNote, requireFinding(t, m, "the GPU at node 1").Severity)
	assert.Equal(t, hal.SeverityProblem, requireFinding(t, m, "/dev/dri/renderD129").Severity)
}
