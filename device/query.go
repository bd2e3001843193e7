package device

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
)

// The queries whose answers change: of the device, and of each GPU.
const (
	freeMemoryKey  = "memory.free"
	freeMemoryName = "hal.device::" + freeMemoryKey
)

// Query returns a property by IREE's name for it, "category::key". An unknown
// name is [hal.ErrNotFound]. The category hal.gpu.N describes GPU N of the device;
// elsewhere a property of one GPU describes the first.
//
// Besides the names of [Device.QueryNames], two categories take any key and give
// 1 or 0: hal.device.id::GLOB, and hal.executable.format::FORMAT, where FORMAT
// is a format or a target. [Device.Info] has the same facts with types.
func (d *Device) Query(name string) (int64, error) {
	if err := d.acquire(); err != nil {
		return 0, err
	}
	defer d.core.Release()
	category, key, ok := strings.Cut(name, "::")
	category, key = strings.ToLower(strings.TrimSpace(category)), strings.TrimSpace(key)
	name = category + "::" + strings.ToLower(key)
	switch {
	case !ok:
		return 0, fmt.Errorf("query %q: %w: a name has the form category::key", category, hal.ErrNotFound)
	case name == freeMemoryName:
		return d.FreeMemory()
	case category == "hal.executable.format":
		return flag(d.Accepts(key)), nil
	case category == "hal.device.id":
		matched, err := path.Match(key, d.core.Info.ID)
		if err != nil {
			return 0, fmt.Errorf("query %q: %w: %w", name, hal.ErrInvalidArgument, err)
		}
		return flag(matched), nil
	}
	for gpu := range d.core.Info.GPUs {
		if name == gpuCategory(gpu)+freeMemoryKey {
			return d.GPUFreeMemory(gpu)
		}
	}
	if value, ok := d.properties()[name]; ok {
		return value, nil
	}
	return 0, fmt.Errorf("query %q: %w on %s", name, hal.ErrNotFound, d.core.Info.ID)
}

// Accepts reports whether the device loads a format, such as [hal.FormatGo], or
// code for a target, such as "gfx942".
func (d *Device) Accepts(format string) bool {
	if err := d.acquire(); err != nil {
		return false
	}
	defer d.core.Release()
	return d.core.HAL.Accepts(format)
}

// QueryNames lists, sorted, the fixed names that [Device.Query] answers.
func (d *Device) QueryNames() []string {
	if d.isNil() {
		return nil
	}
	names := append(slices.Collect(maps.Keys(d.properties())), freeMemoryName)
	for gpu := range d.core.Info.GPUs {
		names = append(names, gpuCategory(gpu)+freeMemoryKey)
	}
	slices.Sort(names)
	return names
}

func (d *Device) collectProperties() map[string]int64 {
	info := &d.core.Info
	first, limits := &info.GPUs[0], &info.Limits
	properties := map[string]int64{
		"hal.device::concurrency":        int64(d.config.queues * len(info.GPUs)),
		"hal.device::wavefront_size":     int64(first.WavefrontSize),
		"hal.device::warp_size":          int64(first.WavefrontSize),
		"hal.device::memory.total":       d.TotalMemory(),
		"hal.device::lds_size":           int64(limits.SharedBytes),
		"hal.device::max_workgroup_size": int64(limits.GroupItems),
		"hal.dispatch::concurrency":      int64(first.ComputeUnits),
	}
	for i, axis := range []string{"x", "y", "z"} {
		properties["hal.device::max_workgroup_size."+axis] = int64(limits.GroupSize[i])
		properties["hal.device::max_workgroup_count."+axis] = int64(limits.Groups[i])
		properties["hal.device::max_grid_size."+axis] = int64(limits.GridItems[i])
	}
	for _, capability := range hal.Capabilities() {
		properties["hal.device.feature::"+capability.String()] = flag(d.Supports(capability))
	}
	for gpu := range info.GPUs {
		for key, value := range gpuProperties(info, gpu) {
			properties[gpuCategory(gpu)+key] = value
		}
	}
	maps.Copy(properties, info.Properties)
	return properties
}

func flag(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// TotalMemory returns the device memory of all the device's GPUs, in bytes.
func (d *Device) TotalMemory() (total int64) {
	for _, gpu := range d.info().GPUs {
		total += gpu.Memory
	}
	return total
}

// FreeMemory returns how much of [Device.TotalMemory] is not in use. What the
// device has cached for reuse counts as free.
func (d *Device) FreeMemory() (total int64, err error) {
	if d.isNil() {
		return 0, errNilDevice
	}
	for gpu := range d.core.Info.GPUs {
		free, err := d.GPUFreeMemory(gpu)
		if err != nil {
			return 0, err
		}
		total += free
	}
	return total, nil
}

// GPUFreeMemory is [Device.FreeMemory] for one of the device's GPUs.
func (d *Device) GPUFreeMemory(gpu int) (free int64, err error) {
	if err := d.acquire(); err != nil {
		return 0, err
	}
	defer d.core.Release()
	if err = d.core.CheckGPU(gpu); err == nil {
		free, err = d.allocator.Free(gpu)
	}
	if err != nil {
		return 0, fmt.Errorf("free memory of GPU %d: %w", gpu, err)
	}
	return free, nil
}
