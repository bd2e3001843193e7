package vgpu

import (
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/sim/access"
)

func (e *executable) Unwrap() hal.Executable { return e.Executable }

// Function also tracks the managed variables that the kernel may use. Unlike
// other globals, they lie outside its code object.
func (e *checkedExecutable) Function(name string) (hal.Function, error) {
	f, err := withQuarantine(e.device, func() (hal.Function, error) { return e.Executable.Function(name) })
	if err != nil {
		return nil, err
	}
	loaded, _ := hal.Extension[hsa.Executable](e.Executable)
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, v := range loaded.ManagedVariables() {
		if !slices.ContainsFunc(e.globals, func(b *checkedBuffer) bool { return b.Address() == v.Address() }) {
			e.globals = append(e.globals, e.device.wrap(v, v.Size()))
		}
	}
	if e.device.machine.checks.Has(access.CheckArgument) {
		f = withTypes(f)
	}
	return f, nil
}
