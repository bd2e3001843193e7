package discovery

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"syscall"

	"github.com/gohal/gohal/internal/amd/kfd"
)

// properties is a sysfs file whose lines are a name and a decimal number.
type properties map[string]uint64

func (p properties) uint32(name string) uint32 { return uint32(p[name]) }

// node is a CPU, a GPU or another accelerator in the kernel's topology.
type node struct {
	properties
	index int
	gpuID uint32
	name  string
	banks []properties
	links []properties
	// withheld is set for a GPU that a device cgroup denies, whose files cannot be read.
	withheld bool
}

func (n *node) isCPU() bool { return n.properties["cpu_cores_count"] > 0 }

func (n *node) isGPU() bool { return n.withheld || n.properties["simd_count"] > 0 }

// memory returns the size of the node's banks of one type.
func (n *node) memory(heap uint64) int64 {
	var size int64
	for _, bank := range n.banks {
		if bank["heap_type"] == heap {
			size += int64(bank["size_in_bytes"])
		}
	}
	return size
}

// linkTo returns the link by which n accesses the memory of other, or nil if it cannot.
func (n *node) linkTo(other *node) properties {
	for _, link := range n.links {
		if link["node_to"] == uint64(other.index) && link["flags"]&kfd.LinkNoPeerDMA == 0 {
			return link
		}
	}
	return nil
}

// nearestCPU returns the index of the CPU behind n's cheapest link, which is its NUMA node.
func (n *node) nearestCPU(nodes []*node) int {
	nearest, least := 0, ^uint64(0)
	for _, link := range n.links {
		if to := link["node_to"]; to < uint64(len(nodes)) && nodes[to].isCPU() && link["weight"] < least {
			nearest, least = int(to), link["weight"]
		}
	}
	return nearest
}

// readTopology returns the nodes in order. With an error it returns those that it came to.
func readTopology(tree fs.FS) ([]*node, error) {
	entries, err := fs.ReadDir(tree, "nodes")
	if err != nil {
		return nil, err
	}
	var nodes []*node
	for i := range entries {
		n := &node{index: i}
		nodes = append(nodes, n)
		if err := n.read(tree); errors.Is(err, syscall.EPERM) {
			n.withheld = true
		} else if err != nil {
			return nodes, err
		}
	}
	return nodes, nil
}

func (n *node) folder() string { return "nodes/" + strconv.Itoa(n.index) }

func (n *node) read(tree fs.FS) error {
	dir := n.folder()
	text, err := fs.ReadFile(tree, dir+"/gpu_id")
	if err != nil {
		return err
	}
	id, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	if err != nil {
		return fmt.Errorf("%s/gpu_id: %w", dir, err)
	}
	n.gpuID, n.name = uint32(id), readLine(tree, dir+"/name")
	if n.properties, err = readProperties(tree, dir); err != nil {
		return err
	}
	if n.banks, err = n.readList(tree, "mem_banks"); err != nil {
		return err
	}
	if n.links, err = n.readList(tree, "io_links"); err != nil {
		return err
	}
	indirect, err := n.readList(tree, "p2p_links")
	n.links = append(n.links, indirect...)
	return err
}

// readList reads the numbered folders of one kind, less the links to withheld GPUs.
func (n *node) readList(tree fs.FS, kind string) ([]properties, error) {
	var list []properties
	for i := range n.properties[kind+"_count"] {
		p, err := readProperties(tree, fmt.Sprintf("%s/%s/%d", n.folder(), kind, i))
		if err == nil {
			list = append(list, p)
		} else if !errors.Is(err, syscall.EPERM) {
			return nil, err
		}
	}
	return list, nil
}

func readProperties(tree fs.FS, dir string) (properties, error) {
	text, err := fs.ReadFile(tree, dir+"/properties")
	if err != nil {
		return nil, err
	}
	p := properties{}
	for line := range strings.Lines(string(text)) {
		name, number, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseUint(number, 10, 64); err == nil {
			p[name] = value
		}
	}
	return p, nil
}

// readLine returns the trimmed text of a file that need not exist.
func readLine(tree fs.FS, name string) string {
	text, _ := fs.ReadFile(tree, name)
	return strings.TrimSpace(string(text))
}
