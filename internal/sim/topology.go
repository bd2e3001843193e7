package sim

import (
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"strconv"
	"strings"
	"testing/fstest"

	"github.com/gohal/gohal/internal/amd/kfd"
)

const (
	queuesPerDMAEngine = 8
	amdVendorID        = 0x1002
)

// property is a line of a properties file.
type property struct {
	name  string
	value uint64
}

func prop[T int | uint32 | uint64](name string, value T) property {
	return property{name, uint64(value)}
}

// topologyNode is a folder under nodes.
type topologyNode struct {
	gpuID                           uint32
	name                            string
	properties                      []property
	banks, caches, links, peerLinks [][]property
}

func newTopology(config Config, gpus []*gpu) fs.FS {
	files := fstest.MapFS{}
	if config.NoDriver {
		return files
	}
	nodes := []topologyNode{cpuNode(config, gpus)}
	for _, g := range gpus {
		nodes = append(nodes, g.topologyNode(config, gpus))
	}
	if config.NPU {
		nodes = append(nodes, topologyNode{properties: []property{
			prop("cpu_cores_count", 0), prop("simd_count", 0), prop("vendor_id", 0x1022), prop("device_id", 0x17f0),
		}})
	}
	files["generation_id"] = textFile("1\n")
	files["system_properties"] = propertiesFile([]property{prop("platform_oem", 0), prop("platform_id", 0), prop("platform_rev", 0)})
	for i, node := range nodes {
		node.write(files, path.Join("nodes", strconv.Itoa(i)))
	}
	return files
}

func (n topologyNode) write(files fstest.MapFS, dir string) {
	for _, group := range []struct {
		name    string
		members [][]property
	}{{"mem_banks", n.banks}, {"caches", n.caches}, {"io_links", n.links}, {"p2p_links", n.peerLinks}} {
		n.properties = append(n.properties, prop(group.name+"_count", len(group.members)))
		files[path.Join(dir, group.name)] = &fstest.MapFile{Mode: fs.ModeDir | 0o555}
		for i, member := range group.members {
			files[path.Join(dir, group.name, strconv.Itoa(i), "properties")] = propertiesFile(member)
		}
	}
	files[path.Join(dir, "name")] = textFile(n.name + "\n")
	files[path.Join(dir, "gpu_id")] = textFile(fmt.Sprintln(n.gpuID))
	files[path.Join(dir, "properties")] = propertiesFile(n.properties)
}

func textFile(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text), Mode: 0o444} }

func propertiesFile(properties []property) *fstest.MapFile {
	var text strings.Builder
	for _, p := range properties {
		fmt.Fprintln(&text, p.name, p.value)
	}
	return textFile(text.String())
}

func cpuNode(config Config, gpus []*gpu) topologyNode {
	node := topologyNode{
		properties: []property{
			prop("cpu_cores_count", runtime.NumCPU()), prop("simd_count", 0), prop("cpu_core_id_base", 0),
			prop("gfx_target_version", 0), prop("drm_render_minor", 0), prop("max_engine_clk_ccompute", 3000),
		},
		banks: [][]property{bank(kfd.HeapSystem, config.HostMemory, 64)},
	}
	for _, g := range gpus {
		// Linux shows a link from the CPU only where the CPU can reach the GPU's memory.
		if g.cpuReachesVRAM() || g.config.LinkedFromCPU {
			node.links = append(node.links, link(kfd.LinkPCIe, 0, g.node, 20, 0))
		}
	}
	return node
}

func (g *gpu) topologyNode(config Config, gpus []*gpu) topologyNode {
	c, b, pci := &g.chip, g.board, g.config.PCI
	toHost := 0
	if config.NoHostAtomics {
		toHost = kfd.LinkNoAtomics64
	}
	const fourWatchPoints, firstRevision = 2 << kfd.CapWatchPointsShift, 1 << kfd.CapRevisionShift
	capability := uint32(kfd.CapDoorbellType2 | fourWatchPoints | firstRevision)
	if !g.config.NoDebugFirmware && config.InterfaceMinor >= kfd.MinorDebugger {
		capability |= kfd.CapDebugFirmware
	}
	if config.SVM && config.InterfaceMinor >= kfd.MinorSVM {
		capability |= kfd.CapSVM
	}
	if b.ECCEnabled {
		capability |= kfd.CapSRAMECC
	}
	heap := kfd.HeapVRAMPrivate
	if g.cpuReachesVRAM() {
		heap = kfd.HeapVRAMPublic
	}
	firstSIMD := 1<<31 + g.node<<12
	location := uint32(pci.Bus)<<8 | uint32(pci.Device)<<3 | uint32(pci.Function) | uint32(g.partition)
	node := topologyNode{
		gpuID: g.id,
		name:  g.name(),
		properties: []property{
			prop("cpu_cores_count", 0), prop("simd_count", b.ComputeUnits*b.SIMDsPerCU), prop("simd_id_base", firstSIMD),
			prop("max_waves_per_simd", b.WavesPerSIMD), prop("lds_size_in_kb", c.LDSBytes>>10),
			prop("gds_size_in_kb", 0), prop("num_gws", g.gwsResources()), prop("wave_front_size", c.WaveSize),
			prop("array_count", b.Arrays), prop("simd_arrays_per_engine", b.ArraysPerEngine),
			prop("cu_per_simd_array", (b.ComputeUnits+b.Arrays-1)/b.Arrays), prop("simd_per_cu", b.SIMDsPerCU),
			prop("max_slots_scratch_cu", 32), prop("gfx_target_version", c.Version.KFD()),
			prop("vendor_id", amdVendorID), prop("device_id", b.DeviceID),
			prop("location_id", location), prop("domain", uint32(pci.Domain)),
			prop("drm_render_minor", g.minor), prop("hive_id", 0),
			prop("num_sdma_engines", g.dmaEngines()), prop("num_sdma_xgmi_engines", 0),
			prop("num_sdma_queues_per_engine", queuesPerDMAEngine), prop("num_cp_queues", 24),
			prop("max_engine_clk_fcompute", 1700), prop("local_mem_size", 0),
			prop("fw_version", g.config.Firmware), prop("capability", capability), prop("sdma_fw_version", 20),
			prop("unique_id", g.config.UniqueID), prop("num_xcc", b.XCCs),
		},
		banks: [][]property{bank(heap, g.vram, 4096)},
		// Linux lists every instance of a cache. Two stand for those of all compute units.
		caches: [][]property{
			cache(firstSIMD, kfd.CacheInstruction, 1, 64), cache(firstSIMD, kfd.CacheData, 1, 16),
			cache(firstSIMD+b.SIMDsPerCU, kfd.CacheData, 1, 16), cache(firstSIMD, kfd.CacheData, 2, 8192),
		},
		links: [][]property{link(kfd.LinkPCIe, g.node, 0, 20, toHost)},
	}
	for _, peer := range gpus {
		switch {
		case peer == g || !g.reaches(peer, config):
		case config.XGMI:
			node.links = append(node.links, link(kfd.LinkXGMI, g.node, peer.node, 15, 0))
		default:
			node.peerLinks = append(node.peerLinks, link(kfd.LinkPCIe, g.node, peer.node, 40, 0))
		}
	}
	return node
}

func bank(heap int, size uint64, width int) []property {
	return []property{
		prop("heap_type", heap), prop("size_in_bytes", size), prop("flags", 0), prop("width", width), prop("mem_clk_max", 1600),
	}
}

func cache(firstSIMD uint32, kind, level, kibibytes int) []property {
	return []property{
		prop("processor_id_low", firstSIMD), prop("level", level), prop("size", kibibytes),
		prop("cache_line_size", 64*level), prop("type", kfd.CacheOfGPU|kind), prop("sibling_map", 1),
	}
}

func link(kind int, from, to uint32, weight, flags int) []property {
	return []property{
		prop("type", kind), prop("node_from", from), prop("node_to", to),
		prop("weight", weight), prop("max_bandwidth", 32000), prop("flags", kfd.LinkEnabled|flags),
	}
}

// name is the GPU's product name.
func (g *gpu) name() string { return "Virtual " + g.config.Target }
