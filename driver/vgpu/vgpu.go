// Package vgpu is the amdgpu driver on a virtual GPU, which runs real machine
// code on the CPU and is as unforgiving as hardware. Importing it registers the
// name "vgpu". It needs Linux, but no GPU, no ROCm and no root.
//
//	vgpu://gfx942?gpus=2&vram=4GiB
//
// The targets are gfx90a, gfx942, which is the default, gfx950, gfx1030, gfx1100,
// gfx1151, gfx1201, and the chips that have the same instructions as one of those.
// Any other can be opened and given memory, but loading code is unsupported. The options:
//
//	gpus=N        that many GPUs, as one device
//	select=LIST   only these of them, named as in amdgpu's path
//	vram=SIZE     each GPU's memory
//	bar=large     the host can map device memory
//	hdp=off       no register flushes the host's writes to device memory, as in a cloud
//	peer=off      the GPUs cannot access each other's memory
//	check=on      report a kernel's mistakes: bad accesses, races, uninitialised values and more
//	ignore=LIST   but not these kinds of [hal.Check]
//	nan=stop      stop at the first NaN that an instruction makes
//	exec=off      complete the application's kernels without running them
//	strict=off    forgive the missing fences that AMD's hardware forgives
//	seed=N        the order of overlapping work, workgroups and waves, and the garbage in fresh memory
//	runtime=rocr  run under AMD's ROCr library instead of the native runtime
//	stack=BYTES   as for amdgpu
//	kernargs=auto as for amdgpu
//	heap=SIZE     as for amdgpu
//
// Each device is a machine of its own. But a process has only one ROCr, so all
// devices with runtime=rocr share one machine and must describe the same.
package vgpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/driver/amdgpu"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/native"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/cp"
	"github.com/gohal/gohal/internal/sim/shim"
	"github.com/gohal/gohal/internal/sim/spec"
)

func init() { driver.Register(spec.Driver, New()) }

// New returns the driver.
func New() hal.Driver { return vgpu{} }

type vgpu struct{}

// machine is a virtual machine with the amdgpu driver on it.
type machine struct {
	*sim.Machine
	driver hal.Driver
	// uri selects among its GPUs, for the driver.
	uri hal.URI
	// shared is set for the machine under ROCr, which lasts as long as the process.
	shared bool
	// unsupported says why its GPUs cannot run kernels, if they cannot.
	unsupported error
	kernels     kernels
	checks      access.Checks
}

// parse splits a URI into the machine's part and the driver's.
func parse(uri hal.URI) (sim.Config, hal.URI, error) {
	inner := hal.URI{
		Path:    cmp.Or(uri.Options["select"], "*"),
		Options: map[string]string{"runtime": strings.ToLower(cmp.Or(uri.Options["runtime"], "native"))},
	}
	for _, key := range []string{"stack", "kernargs", "heap"} {
		if value, ok := uri.Options[key]; ok {
			inner.Options[key] = value
		}
	}
	config, err := spec.Parse(uri, "runtime", "select", "stack", "kernargs", "heap")
	return config, inner, err
}

func start(config sim.Config, inner hal.URI) (m *machine, err error) {
	m = &machine{uri: inner, checks: config.Checks, shared: inner.Options["runtime"] == "rocr"}
	m.unsupported = cp.CheckExecutes(new(chip.ByName(config.GPUs[0].Target)))
	if m.shared {
		var library *rocr.Library
		if library, err = rocr.Load(); err == nil {
			m.Machine, err = shim.Attach(library, config)
		}
	} else {
		m.Machine, err = sim.New(config)
	}
	if err != nil {
		return nil, err
	}
	explainFaults := func(r hsa.Runtime) hsa.Runtime { return &runtime{Runtime: r, machine: m, gpus: r.GPUs()} }
	m.ExpectFlushes()
	m.driver = amdgpu.New().(hsa.Driver).On(m.Machine, explainFaults)
	return m, nil
}

func (m *machine) stop() error {
	if m.shared {
		return nil
	}
	return errors.Join(native.Release(m.Machine), m.Close())
}

// Open implements [hal.Driver].
func (vgpu) Open(ctx context.Context, uri hal.URI) (hal.Device, error) {
	config, inner, err := parse(uri)
	if err != nil {
		return nil, err
	}
	return open(ctx, config, inner)
}

func open(ctx context.Context, config sim.Config, uri hal.URI) (hal.Device, error) {
	m, err := start(config, uri)
	if err != nil {
		return nil, err
	}
	inner, err := m.driver.Open(ctx, m.uri)
	if err != nil {
		return nil, errors.Join(err, m.stop())
	}
	d := &device{Device: inner, machine: m}
	for _, gpu := range inner.Info().GPUs {
		// The variable is set for a real GPU, and would have this one run another chip's code.
		if gpu.RealTarget != "" {
			return nil, errors.Join(fmt.Errorf("%w: HSA_OVERRIDE_GFX_VERSION makes the virtual %s pass for %s, whose code it cannot run; unset it",
				hal.ErrInvalidArgument, gpu.RealTarget, gpu.Target), d.Close())
		}
	}
	if m.Checker() != nil {
		return &checkedDevice{device: d}, nil
	}
	return d, nil
}

// Devices implements [hal.Driver]. It lists one GPU of each product that it models, or the GPUs
// of the one machine that the URI's path names.
func (vgpu) Devices(ctx context.Context, uri hal.URI) ([]hal.Listing, error) {
	paths := boardTargets()
	if uri.Path != "" {
		paths = []string{uri.Path}
	}
	var all []hal.Listing
	for _, uri.Path = range paths {
		config, inner, err := parse(uri)
		if err != nil {
			return nil, err
		}
		// Listing must not claim the process's ROCr for one of the machines.
		if inner.Options["runtime"] == "rocr" {
			inner.Options["runtime"] = "native"
		}
		m, err := start(config, inner)
		if err != nil {
			return nil, err
		}
		listings, err := m.driver.Devices(ctx, m.uri)
		if err = errors.Join(err, m.stop()); err != nil {
			return nil, err
		}
		for _, listing := range listings {
			own := uri
			if len(config.GPUs) > 1 && listing.Problem == nil {
				own.Options = maps.Clone(uri.Options)
				own.Options["select"] = strconv.Itoa(listing.GPU.Ordinal)
			}
			listing.URI, listing.Virtual = own.String(), true
			all = append(all, listing)
		}
	}
	return all, nil
}

func boardTargets() []string {
	var names []string
	for _, c := range chip.All() {
		if c.Board != nil {
			names = append(names, c.Name)
		}
	}
	return names
}
