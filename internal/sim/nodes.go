package sim

import (
	"io/fs"
	"sync"
	"syscall"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/hostos"
)

var defaultNode = Node{DeviceNode: kfd.DeviceNode{Mode: 0o660, GID: 110, Group: "render"}}

// deviceNode is a device file. Each open of it is a dup of one placeholder, so it is known by its
// inode, whoever has since duplicated or closed which descriptor.
type deviceNode struct {
	Node
	path        string
	gpu         *gpu // of a render node
	placeholder int
}

// nodeTable holds a machine's device nodes. Its maps of nodes do not change.
type nodeTable struct {
	byPath map[string]*deviceNode
	byFile map[hostos.FileID]*deviceNode

	mu   sync.Mutex
	open map[int]struct{} // nil once the machine is closed
}

func newNodeTable(config Config, gpus []*gpu) (*nodeTable, error) {
	t := &nodeTable{byPath: map[string]*deviceNode{}, byFile: map[hostos.FileID]*deviceNode{}, open: map[int]struct{}{}}
	paths := map[string]*gpu{}
	if !config.NoDriver {
		paths[kfd.DevicePath] = nil
		for _, g := range gpus {
			paths[kfd.RenderPath(g.minor)] = g
		}
	}
	if config.NPU {
		paths[npuPath] = nil
	}
	for path, g := range paths {
		node, overridden := config.Nodes[path]
		if !overridden {
			node = defaultNode
		}
		if node.Missing {
			continue
		}
		if err := t.add(&deviceNode{Node: node, path: path, gpu: g}); err != nil {
			t.close()
			return nil, err
		}
	}
	return t, nil
}

func (t *nodeTable) add(node *deviceNode) (err error) {
	if node.placeholder, err = hostos.Placeholder(); err != nil {
		return err
	}
	t.byPath[node.path] = node
	file, _, err := hostos.Identify(node.placeholder)
	t.byFile[file] = node
	return err
}

// lookup returns the node that fd is open on, or nil.
func (t *nodeTable) lookup(fd int) *deviceNode {
	file, _, err := hostos.Identify(fd)
	if err != nil {
		return nil
	}
	return t.byFile[file]
}

func (t *nodeTable) openCount() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.open)
}

func (t *nodeTable) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for fd := range t.open {
		if t.lookup(fd) != nil { // a caller in C may have closed it, and the number be another file's
			hostos.Close(fd)
		}
	}
	t.open = nil
	for _, node := range t.byPath {
		hostos.Close(node.placeholder)
	}
}

// Stat implements [kfd.System].
func (m *Machine) Stat(path string) (kfd.DeviceNode, error) {
	node := m.nodes.byPath[path]
	if node == nil {
		return kfd.DeviceNode{}, &fs.PathError{Op: "stat", Path: path, Err: syscall.ENOENT}
	}
	return node.DeviceNode, nil
}

// Open implements [kfd.System].
func (m *Machine) Open(path string) (int, error) {
	fd, err := m.nodes.dup(path)
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

func (t *nodeTable) dup(path string) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	node := t.byPath[path]
	switch {
	case node == nil:
		return -1, syscall.ENOENT
	case t.open == nil:
		return -1, errClosed
	case node.OpenError != nil:
		return -1, node.OpenError
	}
	fd, err := hostos.Dup(node.placeholder)
	if err == nil {
		t.open[fd] = struct{}{}
	}
	return fd, err
}

// CloseFD implements [kfd.System].
func (m *Machine) CloseFD(fd int) error {
	t := m.nodes
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lookup(fd) == nil {
		return errNotOurs(fd)
	}
	delete(t.open, fd)
	hostos.Close(fd)
	return nil
}

// Owns reports whether fd is one of the machine's device nodes, from Open or a dup of that.
func (m *Machine) Owns(fd int) bool { return m.nodes.lookup(fd) != nil }

// RenderNode returns the minor number and the product name of the GPU behind an open render node.
// The rest of libdrm_amdgpu is ioctls: see [kfd.QueryDevice] and [kfd.PrimeFDToHandleArgs].
func (m *Machine) RenderNode(fd int) (minor uint32, name string, err error) {
	node := m.nodes.lookup(fd)
	if node == nil || node.gpu == nil {
		return 0, "", refuse(syscall.EBADF, "descriptor %d is no render node", fd)
	}
	return node.gpu.minor, node.gpu.name(), nil
}

func errNotOurs(fd int) error {
	return refuse(syscall.EBADF, "descriptor %d is not open on this virtual machine", fd)
}
