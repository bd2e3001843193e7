package cuda

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
)

// device is an opened GPU. All its state but reclaim belongs to the process.
type device struct {
	*primary
	reclaim func()
}

// SetReclaim implements [hal.Reclaimer].
func (d *device) SetReclaim(reclaim func()) { d.reclaim = reclaim }

// Info implements [hal.Device].
func (d *device) Info() hal.DeviceInfo {
	const lacking = ", which the cuda driver does not use"
	info := hal.DeviceInfo{
		ID:       name,
		Runtime:  d.api.version.String(),
		GPUs:     []hal.GPUInfo{d.info},
		Hardware: []hal.Hardware{d.hardware},
		Limits:   d.limits,
		Capabilities: hal.CapPinHost | hal.CapAdoptPointer | hal.CapDeviceWaits | hal.CapGlobals | hal.CapPriority | hal.CapTimestamps |
			hal.CapOccupancy | hal.CapConcurrentQueues | hal.CapStamps | hal.CapScalarSlots | hal.CapCooperative,
		Needs: map[hal.Capability]string{
			hal.CapHostVisible:      "a host mapping of device memory, which CUDA does not give",
			hal.CapUncached:         "control of the GPU's caching, which CUDA does not give",
			hal.CapUncachedDevice:   "control of the GPU's caching, which CUDA does not give",
			hal.CapConfinedFaults:   "a fault that spares the context, which CUDA does not have",
			hal.CapGridOffset:       "a global offset, which CUDA's launches do not have",
			hal.CapSharedParams:     "a format that marks pointers to shared memory; use dynamic shared memory",
			hal.CapDMA:              "copies outside the queues; here the queues use the copy engines themselves",
			hal.CapOrderedDMA:       "a choice of who copies; here the queues use the copy engines themselves",
			hal.CapDMABuf:           "CUDA's external memory" + lacking,
			hal.CapIPC:              "CUDA's IPC handles" + lacking,
			hal.CapVirtualMemory:    "reservations, which the cuda driver does not offer",
			hal.CapSharedPages:      "reservations, which the cuda driver does not offer",
			hal.CapIndirectDispatch: "CUDA's device-side graph updates" + lacking,
			hal.CapComputeUnitMask:  "CUDA's green contexts" + lacking,
		},
		Properties: map[string]int64{
			"cuda.device::compute_capability_major": int64(d.architecture / 10),
			"cuda.device::compute_capability_minor": int64(d.architecture % 10),
		},
	}
	if !d.pinsHost {
		info.Capabilities &^= hal.CapPinHost
		info.Needs[hal.CapPinHost] = "a platform on which CUDA can register host memory"
	}
	if !d.cooperates {
		info.Capabilities &^= hal.CapCooperative
		info.Needs[hal.CapCooperative] = "a GPU and a platform on which CUDA has cooperative launches"
	}
	return info
}

// Accepts implements [hal.Device]. A target is accepted if its PTX runs here.
func (d *device) Accepts(format string) bool {
	format = strings.ToLower(format)
	return slices.Contains([]string{hal.FormatPTX, "cubin", "fatbin", "cuda-nvptx-fb"}, format) || runsOn(format, d.architecture)
}

// runsOn reports whether PTX for a target, such as sm_80 or sm_90a, runs on an architecture.
func runsOn(target string, architecture int) bool {
	number, ok := strings.CutPrefix(target, "sm_")
	number, exact := strings.CutSuffix(number, "a")
	number, family := strings.CutSuffix(number, "f")
	wanted, err := strconv.Atoi(number)
	switch {
	case !ok || err != nil || wanted > architecture:
		return false
	case exact:
		return wanted == architecture
	}
	return !family || wanted/10 == architecture/10
}

// Close implements [hal.Device]. The context stays for the next device.
func (*device) Close() error { return nil }
