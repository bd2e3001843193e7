package main

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// agent is what rocminfo prints of one GPU, by the path of each line, as in "Cache Info/L2".
type agent map[string]string

// inHex matches the repetition of a number, which stands before its unit.
var inHex = regexp.MustCompile(`\(0x\w+\) ?`)

func parseRocminfo(text string) (gpus []agent) {
	for _, block := range regexp.MustCompile(`\*+ *\nAgent \d+ *\n\*+ *\n`).Split(text, -1)[1:] {
		a, path := agent{}, []string{}
		for line := range strings.Lines(block) {
			depth := (len(line) - len(strings.TrimLeft(line, " "))) / 2
			if depth == 0 {
				continue
			}
			label, value, found := strings.Cut(strings.TrimSpace(line), ":")
			if axis := strings.Fields(label); !found && len(axis[0]) == 1 {
				label, value = axis[0], axis[1]
			}
			path = append(path[:depth-1], label)
			if value = strings.Trim(value, ": "); value != "" {
				a[strings.Join(path, "/")] = inHex.ReplaceAllString(value, "")
			}
		}
		if a["Device Type"] == "GPU" {
			gpus = append(gpus, a)
		}
	}
	return gpus
}

// answers puts a device's answers about one GPU into rocminfo's words.
type answers struct {
	t   *testing.T
	dev *device.Device
	gpu int
}

func (a answers) query(name string) int64 {
	if !strings.Contains(name, "::") {
		name = fmt.Sprintf("hal.gpu.%d::%s", a.gpu, name)
	}
	return rig.Must(a.dev.Query(name))(a.t)
}

func (a answers) number(name string) string { return strconv.FormatInt(a.query(name), 10) }

func (a answers) kilobytes(name string) string { return fmt.Sprint(a.query(name)>>10, "KB") }

func (a answers) word(name string, words ...string) string { return words[a.query(name)] }

// ofTheGPU holds what both runtimes know.
func (a answers) ofTheGPU() agent {
	info := a.dev.Info()
	g, h := info.GPUs[a.gpu], info.Hardware[a.gpu]
	processor, _, _ := strings.Cut(g.Target, ":")
	var bus, slot, function int
	rig.Must(fmt.Sscanf(g.PCI, "0000:%x:%x.%x", &bus, &slot, &function))(a.t)
	said := agent{
		"Name": processor, "Uuid": g.UUID, "Marketing Name": g.Name, "Vendor Name": h.Vendor, "Device Type": "GPU",
		"BDFID":                strconv.Itoa(bus<<8 | slot<<3 | function),
		"Max Work-item Per CU": strconv.Itoa(h.WavesPerCU * g.WavefrontSize),
		"Coherent Host Access": a.word("memory.coherent_host_access", "FALSE", "TRUE"),
		"Memory Properties":    a.word("memory.unified", "", "APU"),
	}
	for label, key := range map[string]string{
		"Node": "node", "Internal Node ID": "node", "Chip ID": "chip_id", "ASIC Revision": "revision",
		"Cacheline Size": "cache.line_size", "Max Clock Freq. (MHz)": "clock_mhz", "Compute Unit": "compute_units",
		"SIMDs per CU": "simds_per_cu", "Shader Engines": "shader_engines", "Shader Arrs. per Eng.": "arrays_per_engine",
		"WatchPts on Addr. Ranges": "watch_points", "Wavefront Size": "wavefront_size", "Max Waves Per CU": "waves_per_cu",
		"Packet Processor uCode": "firmware", "SDMA engine uCode": "dma_firmware", "Workgroup Max Size": "hal.device::max_workgroup_size",
	} {
		said[label] = a.number(key)
	}
	for _, axis := range []string{"x", "y", "z"} {
		said["Workgroup Max Size per Dimension/"+axis] = a.number("hal.device::max_workgroup_size." + axis)
	}
	for _, cache := range h.Caches {
		said[fmt.Sprint("Cache Info/L", cache.Level)] = a.kilobytes(fmt.Sprintf("cache.l%d.size", cache.Level))
	}
	return said
}

// ofROCr holds what describes the runtime too.
func (a answers) ofROCr() agent {
	const hsa = "amdgpu.device::hsa."
	said := a.ofTheGPU()
	maps.Copy(said, agent{
		"Feature": a.word(hsa+"feature", "", "KERNEL_DISPATCH"), "Features": a.word(hsa+"feature", "", "KERNEL_DISPATCH"),
		"Profile": a.word(hsa+"profile", "BASE_PROFILE", "FULL_PROFILE"), "Float Round Mode": a.word(hsa+"float_rounding_mode", "", "ZERO", "NEAR"),
		"Max Queue Number": a.number(hsa + "queues_max"), "Queue Type": a.word(hsa+"queue_type", "MULTI", "SINGLE"),
		"Queue Min Size": a.number(hsa + "queue_min_size"), "Queue Max Size": a.number(hsa + "queue_max_size"),
		"Fast F16 Operation": a.word(hsa+"fast_f16", "FALSE", "TRUE"), "Max fbarriers/Workgrp": a.number(hsa + "fbarrier_max_size"),
		"Grid Max Size": a.number(hsa + "grid_max_size"),
	})
	if slices.Contains(a.dev.QueryNames(), hsa+"iommu_support") {
		said["IOMMU Support"] = a.word(hsa+"iommu_support", "None", "V2")
	}
	for _, axis := range []string{"x", "y", "z"} {
		said["Grid Max Size per Dimension/"+axis] = a.number(hsa + "grid_max_dim." + axis)
	}
	h := a.dev.Info().Hardware[a.gpu]
	for i, pool := range h.Pools {
		a.addPool(said, fmt.Sprintf("Pool Info/Pool %d/", i+1), pool.Kind)
	}
	for i, isa := range h.ISAs {
		said[fmt.Sprintf("ISA Info/ISA %d/Name", i+1)] = a.word("isa."+isa, "", "amdgcn-amd-amdhsa--"+isa)
	}
	return said
}

func (a answers) addPool(said agent, path string, kind hal.PoolKind) {
	key := fmt.Sprintf("pool.%s.", kind)
	said[path+"Segment"] = "GLOBAL; FLAGS: " + strings.ToUpper(strings.ReplaceAll(string(kind), "-", " "))
	if kind == hal.PoolGroup {
		said[path+"Segment"] = "GROUP"
	}
	said[path+"Allocatable"] = strings.ToUpper(strconv.FormatBool(a.query(key+"granule") != 0))
	said[path+"Accessible by all"] = "FALSE" // Only the host's pools ever are.
	for label, name := range map[string]string{
		"Size": "size", "Alloc Granule": "granule", "Alloc Recommended Granule": "recommended_granule", "Alloc Alignment": "alignment",
	} {
		said[path+label] = a.kilobytes(key + name)
	}
}

// outputVariable passes what rocminfo printed to the process that opens the same machine.
const outputVariable = "GOHAL_TEST_ROCMINFO"

func TestQueriesAgreeWithRocminfo(t *testing.T) {
	targets := map[string][]string{
		testenv.ROCr5: {"gfx90a"},
		testenv.ROCr6: {"gfx90a", "gfx942", "gfx1100"},
		testenv.ROCr7: {"gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201"},
	}
	for _, version := range testenv.ROCrVersions() {
		for _, target := range targets[version] {
			t.Run(version+","+target, func(t *testing.T) {
				rocr, machine := testenv.ROCr(t, version), "vgpu://"+target+"?gpus=2&vram=3GiB"
				printed := os.Getenv(outputVariable)
				if printed == "" {
					out, stderr, err := libvgpu(t).run(testenv.Rocminfo(t, rocr), machine)
					require.NoError(t, err, "%s%s", out, stderr)
					printed = out
				}
				if testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+rocr.Library, outputVariable+"="+printed) {
					compareWithRocminfo(t, version, machine, parseRocminfo(printed))
				}
			})
		}
	}
}

func compareWithRocminfo(t *testing.T, version, machine string, agents []agent) {
	t.Helper()
	require.Len(t, agents, 2)
	rocr, native := rig.Open(t, machine+"&runtime=rocr").Dev, rig.Open(t, machine+"&runtime=native").Dev
	for gpu, printed := range agents {
		require.Greater(t, len(printed), 50)
		ofROCr, ofNative := answers{t, rocr, gpu}.ofROCr(), answers{t, native, gpu}.ofTheGPU()
		for path, want := range printed {
			if strings.HasPrefix(path, "ISA Info/") && !strings.HasSuffix(path, "/Name") {
				continue // These repeat the agent's limits.
			}
			if want == "GLOBAL; FLAGS" { // An old rocminfo has no name for the flag.
				want += ": EXTENDED FINE GRAINED"
			}
			assert.Equal(t, want, ofROCr[path], "%s of GPU %d", path, gpu)
			if version == testenv.ROCr5 && path == "Cacheline Size" {
				continue // That release says 64 whatever the kernel reports.
			}
			if got, known := ofNative[path]; known || strings.HasPrefix(path, "Cache Info/") {
				assert.Equal(t, want, got, "%s of GPU %d, natively", path, gpu)
			}
		}
		// For what rocminfo leaves out, ROCr is the judge of the native runtime.
		want, got := rocr.Info().Hardware[gpu], native.Info().Hardware[gpu]
		require.Len(t, want.Links, 1)
		assert.Equal(t, want.Links, got.Links)
		assert.Equal(t, []int{want.XCDs, want.MemoryBusBits, want.MemoryClockMHz, want.NUMANode}, []int{got.XCDs, got.MemoryBusBits, got.MemoryClockMHz, got.NUMANode})
		assert.Subset(t, got.ISAs, want.ISAs)
	}
}
