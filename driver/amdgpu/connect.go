package amdgpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/hsa"
	"github.com/gohal/gohal/internal/hsa/discovery"
	"github.com/gohal/gohal/internal/hsa/native"
	"github.com/gohal/gohal/internal/hsa/rocr"
)

// connect starts a runtime that has at least one GPU, or says why there is none.
func (a *amdgpu) connect(runtimeName string) (runtime hsa.Runtime, err error) {
	if runtimeName == runtimeNative {
		runtime, err = native.Open(a.system)
	} else {
		runtime, err = a.connectROCr()
	}
	if err == nil && a.wrap != nil {
		runtime = a.wrap(runtime)
	}
	return runtime, err
}

// connectROCr takes ROCr's word for it if ROCr finds GPUs. Only if it does not
// is the machine examined, since ROCr has one status for every cause.
func (a *amdgpu) connectROCr() (hsa.Runtime, error) {
	if err := discovery.CheckVariables(os.Environ()); err != nil {
		return nil, err
	}
	library, err := rocr.Load()
	if err != nil {
		if cause := discovery.Survey(a.system).Err(); cause != nil {
			return nil, fmt.Errorf("%w; besides, %w", cause, err)
		}
		return nil, err
	}
	runtime, err := library.Open(a.system)
	if err == nil {
		if len(runtime.GPUs()) > 0 {
			return runtime, nil
		}
		if err := runtime.Close(); err != nil {
			return nil, err
		}
	} else if _, unexplained := errors.AsType[*rocr.InitError](err); !unexplained {
		return nil, err
	}
	switch machine := discovery.Survey(a.system); {
	case machine.Err() != nil:
		return nil, machine.Err()
	case len(machine.Unusable) > 0:
		return nil, fmt.Errorf("one GPU that cannot be opened stops all of ROCr: %w", machine.Unusable[0].Err)
	case err == nil:
		return nil, errUnknownChip(machine.GPUs[0])
	}
	return nil, err
}

func errUnknownChip(gpu discovery.GPU) error {
	return &hal.UnsupportedError{
		Feature: fmt.Sprintf("the %s at %s, which this ROCr does not know,", gpu.ID.Processor, gpu.PCI),
		Need:    "a newer ROCr, or the option runtime=native",
	}
}

// explainMissing adds to the error for a GPU that was not found those that are
// present but out of reach.
func (a *amdgpu) explainMissing(err error) error {
	machine := discovery.Survey(a.system)
	if len(machine.Hidden) > 0 {
		var addresses []string
		for _, gpu := range machine.Hidden {
			addresses = append(addresses, gpu.PCI)
		}
		err = fmt.Errorf("%w; ROCR_VISIBLE_DEVICES hides %s", err, strings.Join(addresses, ", "))
	}
	for _, gpu := range machine.Unusable {
		err = fmt.Errorf("%w; %s is unusable: %w", err, gpu.PCI, gpu.Err)
	}
	return err
}

// Diagnose implements [hal.Diagnoser].
func (a *amdgpu) Diagnose(_ context.Context, uri hal.URI) []hal.Finding {
	findings := discovery.Survey(a.system).Findings()
	if o, err := parseOptions(uri); err != nil || o.runtime != runtimeROCr {
		return findings
	}
	finding := hal.Finding{Severity: hal.SeverityOK, Subject: "ROCr"}
	if library, err := rocr.Load(); err != nil {
		finding.Severity, finding.Detail = hal.SeverityProblem, err.Error()
		finding.Remedy = "install ROCm's hsa-rocr, Debian's libhsa-runtime64-1 or conda-forge's rocr-runtime; " +
			"if it is installed, set ROCM_PATH to its prefix or GOHAL_HSA_LIBRARY to the file"
	} else {
		finding.Detail = fmt.Sprintf("%s, version %s", library.Path(), library.Version())
	}
	return append(findings, finding)
}
