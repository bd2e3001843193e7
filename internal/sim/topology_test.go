//go:build linux

package sim_test

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim"
)

func fields(tb testing.TB, m *sim.Machine, node int, file string) []string {
	tb.Helper()
	text, err := fs.ReadFile(m.Topology(), fmt.Sprintf("nodes/%d/%s", node, file))
	require.NoError(tb, err)
	return strings.Fields(string(text))
}

func decimal(tb testing.TB, text string) uint64 {
	tb.Helper()
	n, err := strconv.ParseUint(text, 10, 64)
	require.NoError(tb, err)
	return n
}

func number(tb testing.TB, m *sim.Machine, node int, file string) uint64 {
	tb.Helper()
	return decimal(tb, fields(tb, m, node, file)[0])
}

func properties(tb testing.TB, m *sim.Machine, node int, file string) map[string]uint64 {
	tb.Helper()
	values := map[string]uint64{}
	for f := fields(tb, m, node, file); len(f) > 0; f = f[2:] {
		values[f[0]] = decimal(tb, f[1])
	}
	return values
}

func TestTargetVersions(t *testing.T) {
	for target, version := range map[string]uint64{
		"gfx90a": 90010, "gfx90c": 90012, "gfx942": 90402, "gfx1036": 100306, "gfx1100": 110000, "gfx1151": 110501,
	} {
		assert.Equal(t, version, properties(t, newMachine(t, gpus(target)), 1, "properties")["gfx_target_version"], target)
	}
}

// The figures are as rocminfo gives them.
func TestBoards(t *testing.T) {
	type board struct{ deviceID, computeUnits, shaderEngines, xccs, ldsKiB uint64 }
	for target, want := range map[string]board{
		"gfx950": {30115, 256, 32, 8, 160}, "gfx1030": {29631, 60, 4, 1, 64}, "gfx1031": {29663, 40, 2, 1, 64},
		"gfx1101": {29822, 60, 3, 1, 64}, "gfx1150": {5390, 16, 1, 1, 64}, "gfx1151": {5510, 40, 2, 1, 64},
		"gfx1200": {30096, 32, 2, 1, 64}, "gfx1201": {30032, 64, 4, 1, 64},
	} {
		p := properties(t, newMachine(t, gpus(target)), 1, "properties")
		assert.Equal(t, want, board{
			p["device_id"], p["simd_count"] / p["simd_per_cu"], p["array_count"] / p["simd_arrays_per_engine"], p["num_xcc"], p["lds_size_in_kb"],
		}, target)
	}
}

func TestImpossibleConfigs(t *testing.T) {
	for want, g := range map[string][]sim.GPU{
		`"gfx803"`:     {{Target: "gfx803"}},
		`""`:           {{}},
		"4096 bytes":   {{Target: "gfx942", VRAM: 4096}},
		"3 partitions": {{Target: "gfx942", Partitions: 3}},
		"-1 part":      {{Target: "gfx942", Partitions: -1}},
		"65 virtual":   gpus(strings.Fields(strings.Repeat("gfx90a ", 65))...).GPUs,
	} {
		_, err := sim.New(sim.Config{GPUs: g})
		assert.ErrorIs(t, err, sim.ErrConfig)
		assert.ErrorContains(t, err, want)
	}
}

func TestPartitionsShareOneDevice(t *testing.T) {
	m := newMachine(t, sim.Config{NPU: true, GPUs: []sim.GPU{{
		Target: "gfx942", VRAM: 8 << 30, Partitions: 4, UniqueID: 77, PCI: sim.PCIAddress{Domain: 2, Bus: 0xc1},
	}}})
	nodes, err := fs.ReadDir(m.Topology(), "nodes")
	require.NoError(t, err)
	require.Len(t, nodes, 6)
	for i := range uint64(4) {
		p := properties(t, m, int(1+i), "properties")
		assert.Equal(t, []uint64{0xc100 + i, 2, 77, 128 + i, 2, 304},
			[]uint64{p["location_id"], p["domain"], p["unique_id"], p["drm_render_minor"], p["num_xcc"], p["simd_count"]})
		assert.EqualValues(t, 2<<30, properties(t, m, int(1+i), "mem_banks/0/properties")["size_in_bytes"])
	}
	assert.Zero(t, number(t, m, 5, "gpu_id"))
	assert.Zero(t, properties(t, m, 5, "properties")["cpu_cores_count"])
}

func TestLinksFollowBARsAndPeerAccess(t *testing.T) {
	config := sim.Config{GPUs: []sim.GPU{{Target: "gfx90a"}, {Target: "gfx90a", LargeBAR: true}}}
	m := newMachine(t, config)
	assert.EqualValues(t, 1, properties(t, m, 0, "properties")["io_links_count"])
	assert.EqualValues(t, 2, properties(t, m, 0, "io_links/0/properties")["node_to"])
	assert.EqualValues(t, kfd.HeapVRAMPrivate, properties(t, m, 1, "mem_banks/0/properties")["heap_type"])
	assert.EqualValues(t, kfd.HeapVRAMPublic, properties(t, m, 2, "mem_banks/0/properties")["heap_type"])
	assert.EqualValues(t, 2, properties(t, m, 1, "p2p_links/0/properties")["node_to"])

	config.NoPeerAccess = true
	assert.Zero(t, properties(t, newMachine(t, config), 1, "properties")["p2p_links_count"])
}

func TestAPUAllocatesBeyondItsCarveOut(t *testing.T) {
	r := newRig(t, sim.Config{HostMemory: 128 << 30, GPUs: []sim.GPU{{Target: "gfx1151", APU: true, VRAM: 512 << 20, GTT: 100 << 30}}})
	sizes, err := kfd.QueryMemorySizes(r.m, r.gpus[0].render)
	require.NoError(t, err)
	assert.Equal(t, kfd.MemorySizes{VRAM: 512 << 20, VisibleVRAM: 512 << 20, GTT: 100 << 30}, sizes)
	info, err := kfd.QueryDevice(r.m, r.gpus[0].render)
	require.NoError(t, err)
	assert.EqualValues(t, kfd.DeviceFlagAPU, info.Flags)
	r.alloc(1<<30, vram|kfd.MemPublic).data[1<<30-1] = 1
}

func TestDeviceNodes(t *testing.T) {
	config := gpus("gfx942", "gfx942")
	owner := kfd.DeviceNode{Mode: 0o660, GID: 44, Group: "video"}
	config.Nodes = map[string]sim.Node{
		kfd.DevicePath:      {Missing: true},
		kfd.RenderPath(128): {DeviceNode: owner, OpenError: syscall.EACCES},
	}
	m := newMachine(t, config)
	_, err := m.Stat(kfd.DevicePath)
	assert.ErrorIs(t, err, syscall.ENOENT)
	_, err = m.Open(kfd.DevicePath)
	assert.ErrorIs(t, err, syscall.ENOENT)
	_, err = m.Open(kfd.RenderPath(128))
	assert.ErrorIs(t, err, syscall.EACCES)
	node, err := m.Stat(kfd.RenderPath(128))
	require.NoError(t, err)
	assert.Equal(t, owner, node)

	fd, err := m.Open(kfd.RenderPath(129))
	require.NoError(t, err)
	dup, err := syscall.Dup(fd)
	require.NoError(t, err)
	require.NoError(t, m.CloseFD(fd))
	minor, _, err := m.RenderNode(dup)
	require.NoError(t, err)
	assert.EqualValues(t, 129, minor)
	assert.False(t, newMachine(t, config).Owns(dup))
	assert.ErrorIs(t, kfd.Call(m, dup, &kfd.GetVersionArgs{}), syscall.ENOTTY)
	require.NoError(t, m.CloseFD(dup))
	assert.ErrorIs(t, m.CloseFD(dup), syscall.EBADF)
}

func TestNoDriver(t *testing.T) {
	m := newMachine(t, sim.Config{NoDriver: true})
	_, err := fs.ReadDir(m.Topology(), "nodes")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = m.Open(kfd.DevicePath)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
