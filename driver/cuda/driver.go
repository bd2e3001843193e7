// Package cuda is the driver for NVIDIA GPUs. Importing it registers the name
// "cuda". It is harmless on a machine with no such GPU.
//
//	cuda      the first GPU, which CUDA takes to be the fastest
//	cuda://1  by CUDA's ordinal
//
// It loads libcuda.so.1, of NVIDIA's driver 550 or later, when first used, and
// needs neither the CUDA toolkit nor cgo. It takes PTX, cubins and fatbins.
//
// A device uses its GPU's primary context, and so shares addresses and faults
// with all other CUDA code in the process.
package cuda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/hal"
)

const name = "cuda"

func init() { driver.Register(name, New()) }

// New returns the driver for this machine's NVIDIA GPUs.
func New() hal.Driver { return &cuda{load: loadAPI} }

type cuda struct{ load func() (*api, error) }

// Open implements [hal.Driver].
func (c *cuda) Open(_ context.Context, uri hal.URI) (hal.Device, error) {
	ordinal, err := strconv.ParseUint(cmp.Or(uri.Path, "0"), 10, 31)
	if err != nil {
		return nil, fmt.Errorf("%w: %q is not the ordinal of one GPU, as in %s://0", hal.ErrInvalidArgument, uri.Path, name)
	}
	gpus, err := c.gpus(uri)
	if err != nil {
		return nil, err
	}
	if int(ordinal) >= len(gpus) {
		return nil, fmt.Errorf("%w: the GPU %d was %w; CUDA offers %d%s", hal.ErrNoDevice, ordinal, hal.ErrNotFound, len(gpus), mask())
	}
	if err := gpus[ordinal].problem; err != nil {
		return nil, err
	}
	shared, err := primaryOf(gpus[ordinal])
	if err != nil {
		return nil, err
	}
	return &device{primary: shared, reclaim: func() {}}, nil
}

// Devices implements [hal.Driver].
func (c *cuda) Devices(_ context.Context, uri hal.URI) ([]hal.Listing, error) {
	gpus, err := c.gpus(uri)
	var listings []hal.Listing
	for _, g := range gpus {
		listings = append(listings, hal.Listing{URI: fmt.Sprintf("%s://%d", name, g.info.Ordinal), GPU: g.info, Problem: g.problem})
	}
	return listings, err
}

// Diagnose implements [hal.Diagnoser].
func (c *cuda) Diagnose(_ context.Context, uri hal.URI) []hal.Finding {
	gpus, err := c.gpus(hal.URI{Driver: uri.Driver})
	if errors.Is(err, hal.ErrNoRuntime) {
		return []hal.Finding{{
			Severity: hal.SeverityProblem, Subject: libraryName, Detail: err.Error(),
			Remedy: "install " + needDriver + " and reboot; keep the toolkit's stubs out of LD_LIBRARY_PATH; start a container with --gpus all",
		}}
	}
	if err != nil {
		return []hal.Finding{{
			Severity: hal.SeverityProblem, Subject: "CUDA", Detail: err.Error(),
			Remedy: "check that nvidia-smi lists the GPU, that " + maskVariable + " does not hide it, and that this user may open /dev/nvidia*",
		}}
	}
	a := gpus[0].api
	findings := []hal.Finding{{Severity: hal.SeverityOK, Subject: libraryName, Detail: fmt.Sprintf("%s, %v", a.path, a.version)}}
	if value, ok := os.LookupEnv(maskVariable); ok {
		findings = append(findings, hal.Finding{
			Severity: hal.SeverityNote, Subject: maskVariable, Detail: fmt.Sprintf("is %q, which selects and numbers the GPUs", value),
		})
	}
	for _, g := range gpus {
		finding := hal.Finding{Severity: hal.SeverityOK, Subject: "the GPU at " + g.info.PCI, Detail: g.info.Name + ", " + g.info.Target}
		if g.problem != nil {
			finding.Severity, finding.Detail, finding.Remedy = hal.SeverityProblem, g.problem.Error(), "use another GPU"
		}
		findings = append(findings, finding)
	}
	return findings
}

// gpus returns at least one GPU, or an error.
func (c *cuda) gpus(uri hal.URI) ([]*gpu, error) {
	if err := driver.CheckOptions(uri); err != nil {
		return nil, err
	}
	var gpus []*gpu
	a, err := c.load()
	if err == nil {
		gpus, err = a.gpus()
	}
	if errors.Is(err, hal.ErrNoDevice) {
		err = fmt.Errorf("%w%s", err, mask())
	}
	return gpus, err
}

const maskVariable = "CUDA_VISIBLE_DEVICES"

// mask ends an error about a missing GPU with its likeliest cause.
func mask() string {
	if value, ok := os.LookupEnv(maskVariable); ok {
		return fmt.Sprintf("; %s is %q", maskVariable, value)
	}
	return ""
}
