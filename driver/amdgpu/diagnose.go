package amdgpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
)

const needNewerROCr = "a newer ROCr, or the option runtime=native"

func errUnknownChip(gpu discovery.GPU) error {
	return &hal.UnsupportedError{
		Feature: fmt.Sprintf("the %s at %s, which this ROCr does not know,", gpu.ID.Processor, gpu.PCI),
		Need:    needNewerROCr,
	}
}

// skipped returns the sound and visible GPUs that a runtime does not offer.
func skipped(machine *discovery.Machine, offered []hsa.GPU) []discovery.GPU {
	return slices.DeleteFunc(slices.Clone(machine.GPUs), func(gpu discovery.GPU) bool {
		return slices.ContainsFunc(offered, func(other hsa.GPU) bool { return other.Node == gpu.Node })
	})
}

// outOfReach returns the GPUs that are neither offered nor hidden, each with its
// error. cause is why the runtime did not start, if it did not.
func outOfReach(machine *discovery.Machine, offered []hsa.GPU, cause error) []discovery.GPU {
	gpus := skipped(machine, offered)
	for i := range gpus {
		gpus[i].Ordinal, gpus[i].Err = -1, cmp.Or(cause, errUnknownChip(gpus[i]))
	}
	return append(gpus, machine.Unusable...)
}

// explainMissing improves the error for a path that names a GPU which is not
// offered. If that GPU is present, the result is why it cannot be used.
func (a *amdgpu) explainMissing(err error, offered []hsa.GPU, path string) error {
	machine := discovery.Survey(a.system)
	items := strings.Split(path, ",")
	missing := items[slices.IndexFunc(items, func(item string) bool {
		_, err := find(offered, item)
		return errors.Is(err, hal.ErrNoDevice)
	})]
	var notes []string
	for _, gpu := range machine.Hidden {
		notes = append(notes, "; ROCR_VISIBLE_DEVICES hides "+gpu.PCI)
	}
	for _, gpu := range outOfReach(machine, offered, nil) {
		if _, err := find([]hsa.GPU{gpu.GPU}, missing); err == nil {
			return gpu.Err
		}
		if note := "; another is unusable: " + gpu.Err.Error(); !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return fmt.Errorf("%w%s", err, strings.Join(notes, ""))
}

// Diagnose implements [hal.Diagnoser].
func (a *amdgpu) Diagnose(_ context.Context, uri hal.URI) []hal.Finding {
	machine := discovery.Survey(a.system)
	findings := machine.Findings()
	if o, err := parseOptions(uri); err != nil || o.runtime != runtimeROCr {
		return findings
	}
	library, err := rocr.Load()
	if err != nil {
		return append(findings, hal.Finding{
			Severity: hal.SeverityProblem, Subject: "ROCr", Detail: err.Error(),
			Remedy: "install ROCm's hsa-rocr, Debian's libhsa-runtime64-1 or conda-forge's rocr-runtime; " +
				"if it is installed, set ROCM_PATH to its prefix or GOHAL_HSA_LIBRARY to the file",
		})
	}
	findings = append(findings, hal.Finding{
		Severity: hal.SeverityOK, Subject: "ROCr", Detail: fmt.Sprintf("%s, version %s", library.Path(), library.Version()),
	})
	if os.Getenv("HSA_ENABLE_INTERRUPT") == "0" {
		findings = append(findings, hal.Finding{
			Severity: hal.SeverityNote, Subject: "HSA_ENABLE_INTERRUPT", Remedy: "unset it",
			Detail: "is 0, so ROCr keeps a core or two busy even when idle, and does not report page faults",
		})
	}
	// Why ROCr offers nothing at all is the error of opening a device.
	if offered, err := a.offeredBy(runtimeROCr); err == nil {
		for _, gpu := range skipped(machine, offered) {
			findings = append(findings, hal.Finding{
				Severity: hal.SeverityProblem, Subject: "the GPU at " + gpu.PCI, Remedy: "use " + needNewerROCr,
				Detail: fmt.Sprintf("is a %s, which this ROCr does not know; the GPUs after it take its ordinal", gpu.ID.Processor),
			})
		}
	}
	return findings
}
