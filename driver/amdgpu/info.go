package amdgpu

import (
	"math"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/target"
)

const (
	maxGroupItems = chip.MaxGroupItems
	// always holds the capabilities that only a runtime can take away.
	always = hal.CapUncached | hal.CapPinHost | hal.CapAdoptPointer | hal.CapDMABuf | hal.CapIPC | hal.CapVirtualMemory |
		hal.CapDMA | hal.CapIndirectDispatch | hal.CapGridOffset | hal.CapSharedParams | hal.CapGlobals |
		hal.CapPriority | hal.CapComputeUnitMask | hal.CapTimestamps | hal.CapReadOnlyPages | hal.CapOccupancy |
		hal.CapScalarSlots | hal.CapConfinedFaults | hal.CapStamps | hal.CapOrderedDMA | hal.CapLedger | hal.CapPrintf
)

func (d *device) describe() hal.DeviceInfo {
	runtime := d.runtime.Info()
	info := hal.DeviceInfo{
		ID:      name,
		Runtime: runtime.Name,
		Limits: hal.Limits{
			GroupItems: maxGroupItems,
			GroupSize:  [3]uint32{maxGroupItems, maxGroupItems, maxGroupItems},
			// A packet counts work-items in 32 bits.
			Groups:      [3]uint32{math.MaxUint32, d.chip.MaxGroupsYZ, d.chip.MaxGroupsYZ},
			GridItems:   [3]uint64{math.MaxUint32, math.MaxUint32, math.MaxUint32},
			SharedBytes: d.gpus[0].LDSBytes,
		},
		Capabilities: always | hal.CapConcurrentQueues | hal.CapHostVisible | hal.CapDeviceWaits | hal.CapCooperative,
		Needs:        make(map[hal.Capability]string),
		PinsQuickly:  true,
	}
	lack := func(c hal.Capability, need string) { info.Capabilities, info.Needs[c] = info.Capabilities&^c, need }
	for c, need := range runtime.Missing {
		lack(c, need)
	}
	info.Capabilities |= hal.CapSharedPages | hal.CapUncachedDevice
	if need, missing := runtime.Missing[hal.CapVirtualMemory]; missing {
		lack(hal.CapSharedPages, need)
	}
	for i := range d.gpus {
		info.GPUs = append(info.GPUs, d.gpus[i].GPUInfo)
		if !d.gpus[i].HostVisible {
			lack(hal.CapHostVisible, "a GPU with a large BAR, which the firmware calls Resizable BAR or Above 4G Decoding")
		}
		if !d.gpus[i].Cooperative {
			lack(hal.CapCooperative, hsa.NeedCooperative)
		}
		if need := d.gpus[i].UncachedNeed; need != "" {
			lack(hal.CapUncachedDevice, need)
		}
	}
	if !d.chip.DMAQueues {
		lack(hal.CapOrderedDMA, "a chip whose DMA engines a process can use")
	}
	if !d.chip.BarrierValue {
		lack(hal.CapDeviceWaits, "a gfx90a, gfx94x or gfx950")
	}
	info.Properties = d.properties(info.Capabilities)
	for i, index := range d.all {
		description := d.runtime.Describe(index)
		info.Hardware = append(info.Hardware, description.Hardware)
		if i == 0 {
			for key, value := range description.Attributes {
				info.Properties["amdgpu.device::hsa."+key] = value
			}
		}
	}
	return info
}

// familyAmong returns the generic processor among a GPU's ISAs, if there is one.
func familyAmong(isas []string) target.Processor {
	for _, isa := range isas {
		if id, err := target.Parse(isa); err == nil && id.Processor.Chip().Generic {
			return id.Processor
		}
	}
	return ""
}

// properties returns the queries of IREE's amdgpu driver, with its encodings.
func (d *device) properties(capabilities hal.Capability) map[string]int64 {
	first, runtime, processor := &d.gpus[0], d.runtime.Info(), d.target.Processor.Chip()
	version := processor.Version
	own := map[string]int64{
		"physical_device.count":           int64(len(d.gpus)),
		"dmabuf.supported":                flag(capabilities.Has(hal.CapDMABuf)),
		"compute_unit_count":              int64(first.ComputeUnits),
		"wavefront_size":                  int64(first.WavefrontSize),
		"host.numa_node":                  int64(first.NUMANode),
		"pci.domain":                      int64(first.PCIDomain),
		"pci.bus":                         int64(first.PCILocation >> 8 & 0xff),
		"pci.device":                      int64(first.PCILocation >> 3 & 0x1f),
		"pci.function":                    int64(first.PCILocation & 7),
		"pci.bdfid":                       int64(first.PCILocation),
		"target.kind":                     flag(processor.Generic),
		"target.generic_version":          0, // A chip's own target is never generic.
		"target.sramecc":                  featureState(d.target.SRAMECC),
		"target.xnack":                    featureState(d.target.XNACK),
		"target.gfxip.major":              int64(version.Major),
		"target.gfxip.minor":              int64(version.Minor),
		"target.gfxip.stepping":           int64(version.Stepping),
		"svm.supported":                   flag(runtime.SVM),
		"svm.accessible_by_default":       flag(runtime.SVMByDefault),
		"svm.xnack_enabled":               flag(runtime.XNACK),
		"device_local.fine_host_visible":  flag(first.HostVisible),
		"device_local.coarse_cpu_visible": flag(first.CoarseHostAccess),
	}
	// These mean nothing where the runtime has no value for them.
	for key, value := range map[string]uint64{
		"hsa.agent.handle": first.Handle, "hsa.driver_uid": uint64(first.DriverID),
		"hdp.mem_flush_control": first.HDPMemFlush, "hdp.reg_flush_control": first.HDPRegFlush,
	} {
		if value != 0 {
			own[key] = int64(value)
		}
	}
	properties := map[string]int64{"hal.device::gfxip": int64(version.Major<<16 | version.Minor<<8 | version.Stepping)}
	for key, value := range own {
		properties["amdgpu.device::"+key] = value
	}
	return properties
}

func flag(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// featureState is 1 for a feature that the chip lacks, 2 for off and 3 for on.
func featureState(f target.Feature) int64 {
	return map[target.Feature]int64{target.Any: 1, target.Off: 2, target.On: 3}[f]
}

// formats holds our names for the formats, and IREE's.
var formats = []container.Format{
	container.CodeObject, container.Bundle, container.CompressedBundle, container.HostLibrary, container.StaticLibrary, container.Kpack,
	container.IREEAMD1, container.IREEHIP1, container.IREEModule, hal.FormatHSACO, "rocm-hsaco-fb",
}

// Accepts implements [hal.Device].
func (d *device) Accepts(format string) bool {
	format = strings.ToLower(format)
	if slices.Contains(formats, container.Format(format)) {
		return true
	}
	id, err := target.Parse(format)
	return err == nil && id.RunsOn(d.target) && (d.runtime.Info().GenericTargets || !id.Processor.Chip().Generic)
}
