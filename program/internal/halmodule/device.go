package halmodule

import (
	"errors"
	"fmt"
	"path"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program/internal/hostcode"
)

// MaxDevices is the most devices that a program can have. The CPU stands for that many.
const MaxDevices = 64

// gpu is a device of IREE's.
type gpu struct {
	uncounted
	allocator allocator
	// shared is the same device, with its memory on the host where all GPUs reach it.
	shared *gpu
}

func (*gpu) TypeName() string { return "hal.device" }

// allocator says where a device's buffers go.
type allocator struct {
	uncounted
	// index is the GPU's, within gohal's device.
	index    int
	hostOnly bool
}

func (*allocator) TypeName() string { return "hal.allocator" }

func (m *Module) describeGPUs() {
	count := len(m.info.GPUs)
	m.gpus, m.allPeers = make([]gpu, count), true
	for i := range m.gpus {
		m.gpus[i] = gpu{allocator: allocator{index: i}, shared: &gpu{allocator: allocator{index: i, hostOnly: true}}}
		m.gpus[i].shared.shared = m.gpus[i].shared
		m.allPeers = m.allPeers && m.reachedBy(i, 1<<count-1)
	}
}

// reachedBy reports whether all of a set of GPUs can access the memory of one.
func (m *Module) reachedBy(index int, gpus uint64) bool {
	return gpus&^(m.info.GPUs[index].Peers|1<<index) == 0
}

// Devices returns how many devices a program may use.
func (m *Module) Devices() int {
	if m.isCPU {
		return MaxDevices
	}
	return len(m.gpus)
}

func devicesCount(c *call) error {
	c.ReturnI32(int32(c.module.Devices()))
	return nil
}

func devicesGet(c *call) error {
	if i, m := int(c.I32()), c.module; i >= 0 && i < m.Devices() {
		c.ReturnRef(&m.gpus[i%len(m.gpus)])
	} else {
		c.ReturnRef(nil)
	}
	return nil
}

func deviceAllocator(c *call) error {
	g := required[*gpu](c)
	if c.err != nil {
		return c.err
	}
	c.ReturnRef(&g.allocator)
	return nil
}

// allocatorSelect chooses the device to hold a buffer that several devices use.
func allocatorSelect(c *call) error {
	_, _, _ = c.I32(), c.I32(), c.I64() // memory type, usage, flags
	type candidate struct {
		gpu      *gpu
		affinity int64
	}
	candidates := make([]candidate, c.Count())
	for i := range candidates {
		candidates[i] = candidate{required[*gpu](c), c.I64()}
	}
	if len(candidates) == 0 {
		c.fail(fmt.Errorf("%w: there is no device to select from", hal.ErrInvalidArgument))
	}
	if c.err != nil {
		return c.err
	}
	var users uint64
	for _, each := range candidates {
		users |= 1 << each.gpu.allocator.index
	}
	chosen := candidate{candidates[0].gpu.shared, candidates[0].affinity}
	for _, each := range candidates {
		if c.module.reachedBy(each.gpu.allocator.index, users) {
			chosen = each
			break
		}
	}
	c.ReturnRef(chosen.gpu)
	c.ReturnI64(chosen.affinity)
	return nil
}

func deviceQuery(c *call) error {
	_, category, key := required[*gpu](c), c.bytes(), c.bytes()
	if c.err != nil {
		return c.err
	}
	value, err := c.module.query(string(category), string(key))
	if err != nil && !errors.Is(err, hal.ErrNotFound) {
		return err
	}
	c.returnBool(err == nil)
	c.ReturnI64(value)
	return nil
}

// kindFormats holds IREE's kinds of device, each with a format that such a device accepts.
var kindFormats = map[string]string{
	"hip": hal.FormatHSACO, "amdgpu": hal.FormatHSACO, "cuda": hal.FormatPTX, "local-task": hal.FormatGo, "local-sync": hal.FormatGo,
}

// query adds to the device's answers. A program asks for a driver of IREE's by
// name, and any device that runs the same code will do.
func (m *Module) query(category, key string) (int64, error) {
	dev, loader := m.config.Device, hostcode.Registered()
	runsHostCode := m.isCPU && loader != nil
	switch {
	case category == "hal.device.id":
		for kind, format := range kindFormats {
			if matches, _ := path.Match(key, kind); matches && dev.Accepts(format) {
				return 1, nil
			}
		}
	case category == "hal.executable.format" && runsHostCode && key == loader.Format():
		return 1, nil
	case category == "hal.cpu" && runsHostCode:
		if has, known := loader.Feature(key); has {
			return 1, nil
		} else if known {
			return 0, nil
		}
	}
	return dev.Query(category + "::" + key)
}
