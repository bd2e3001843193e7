// Package amdgpu is the driver for AMD GPUs, over HSA. Importing it registers
// the name "amdgpu". It is harmless on a machine with no GPU or no ROCm.
//
//	amdgpu                    the best GPU: discrete before integrated
//	amdgpu://1                by ordinal
//	amdgpu://GPU-<uuid>       by UUID
//	amdgpu://0000:c1:00.0     by PCI address
//	amdgpu://0,1  amdgpu://*  one device over several GPUs with one target
//
// The option runtime=rocr, the default, loads AMD's ROCr library at run time.
// With runtime=native the driver talks to the kernel itself; that has not been
// tried on hardware. The option stack=BYTES sets the stack of each work-item in
// kernels that recurse or call through pointers. The option kernargs=device, host
// or uncached says where kernel arguments lie; the default, auto, goes by the chip and its BAR.
// The option heap=SIZE, 1GiB by default, bounds what kernels can malloc on each GPU.
//
// Packets and doorbells are written from Go: submitting makes no call into C.
package amdgpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject/support"
	"github.com/gohal/gohal/internal/amd/hostcall"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/input"
)

const name = "amdgpu"

func init() { driver.Register(name, New()) }

// ErrAbsent matches the error of opening a device on a machine that has no AMD
// GPU at all, as opposed to one that is hidden or cannot be used.
var ErrAbsent = discovery.ErrAbsent

// New returns the driver for this machine's GPUs.
func New() hal.Driver { return &amdgpu{system: kfd.Host()} }

type amdgpu struct {
	system kfd.System
	wrap   func(hsa.Runtime) hsa.Runtime
}

var _ hsa.Driver = (*amdgpu)(nil)

// On implements [hsa.Driver].
func (*amdgpu) On(system kfd.System, wrap func(hsa.Runtime) hsa.Runtime) hal.Driver {
	return &amdgpu{system: system, wrap: wrap}
}

// The names of the runtimes.
const (
	runtimeROCr   = "rocr"
	runtimeNative = "native"
)

// options is what a URI says besides the path.
type options struct {
	runtime string
	// stackBytes is added to the scratch of a kernel whose stack size is unknown.
	stackBytes uint32
	// kernargs is a key of kernargPools, or autoKernargs.
	kernargs string
	// heapBytes is the most that each GPU's heap grows to, in whole slabs.
	heapBytes uint64
}

const (
	defaultStackBytes = 2 << 10
	autoKernargs      = "auto"
)

func parseOptions(uri hal.URI) (options, error) {
	if err := driver.CheckOptions(uri, "runtime", "stack", "kernargs", "heap"); err != nil {
		return options{}, err
	}
	o := options{runtime: strings.ToLower(cmp.Or(uri.Options["runtime"], runtimeROCr)), stackBytes: defaultStackBytes, heapBytes: defaultHeapBytes}
	if o.runtime != runtimeROCr && o.runtime != runtimeNative {
		return o, fmt.Errorf("%w: runtime=%s; give %s or %s", hal.ErrInvalidArgument, uri.Options["runtime"], runtimeROCr, runtimeNative)
	}
	o.kernargs = strings.ToLower(cmp.Or(uri.Options["kernargs"], autoKernargs))
	if _, known := kernargPools[o.kernargs]; !known && o.kernargs != autoKernargs {
		return o, fmt.Errorf("%w: kernargs=%s; give auto, device, host or uncached", hal.ErrInvalidArgument, uri.Options["kernargs"])
	}
	if text, ok := uri.Options["stack"]; ok {
		bytes, err := strconv.ParseUint(text, 10, 32)
		if err != nil || bytes > support.MaxScratchBytes {
			return o, fmt.Errorf("%w: stack=%s; give a number of bytes up to %d", hal.ErrInvalidArgument, text, support.MaxScratchBytes)
		}
		o.stackBytes = uint32(bytes)
	}
	if text, ok := uri.Options["heap"]; ok {
		const most = 1 << 40
		bytes := input.ParseSize(strings.ToLower(text))
		if bytes < hostcall.SlabBytes || bytes > most {
			return o, fmt.Errorf("%w: heap=%s; give a size from 2MiB to 1TiB", hal.ErrInvalidArgument, text)
		}
		o.heapBytes = bytes &^ (hostcall.SlabBytes - 1)
	}
	return o, nil
}

// Open implements [hal.Driver].
func (a *amdgpu) Open(_ context.Context, uri hal.URI) (hal.Device, error) {
	o, err := parseOptions(uri)
	if err != nil {
		return nil, err
	}
	runtime, err := a.connect(o.runtime)
	if err != nil {
		return nil, err
	}
	chosen, err := choose(runtime.GPUs(), uri.Path)
	if errors.Is(err, hal.ErrNoDevice) {
		err = a.explainMissing(err, runtime.GPUs(), uri.Path)
	}
	if err == nil {
		var d *device
		if d, err = newDevice(runtime, chosen, o); err == nil {
			return d, nil
		}
	}
	return nil, errors.Join(err, runtime.Close())
}

// Devices implements [hal.Driver].
func (a *amdgpu) Devices(_ context.Context, uri hal.URI) ([]hal.Listing, error) {
	o, err := parseOptions(uri)
	if err != nil {
		return nil, err
	}
	query := ""
	if o.runtime != runtimeROCr {
		query = "?runtime=" + o.runtime
	}
	offered, cause := a.offeredBy(o.runtime)
	if errors.Is(cause, hal.ErrInvalidArgument) {
		return nil, cause // A malformed variable leaves open which GPUs are meant.
	}
	var listings []hal.Listing
	for _, gpu := range offered {
		listings = append(listings, hal.Listing{URI: fmt.Sprintf("%s://%d%s", name, gpu.Ordinal, query), GPU: gpu.GPUInfo})
	}
	for _, gpu := range outOfReach(discovery.Survey(a.system), offered, cause) {
		listing := hal.Listing{GPU: gpu.GPUInfo, Problem: gpu.Err}
		if gpu.PCI != "" { // A device cgroup withholds even that.
			listing.URI = name + "://" + gpu.PCI + query
		}
		listings = append(listings, listing)
	}
	if len(listings) == 0 {
		return nil, cause
	}
	return listings, nil
}
