package amdgpu

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/hsa/native"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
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
		// With no GPU at all, that is the cause to give.
		return nil, cmp.Or(discovery.Survey(a.system).Err(), err)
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

// offeredBy returns the GPUs of a runtime, which it does not keep open.
func (a *amdgpu) offeredBy(runtimeName string) ([]hsa.GPU, error) {
	runtime, err := a.connect(runtimeName)
	if err != nil {
		return nil, err
	}
	gpus := runtime.GPUs()
	if err := runtime.Close(); err != nil {
		return nil, err
	}
	return gpus, nil
}
