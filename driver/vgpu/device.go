package vgpu

import (
	"context"
	"errors"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/sim/spec"
)

// device tells the machine what it cannot see from below: which kernels are the
// application's.
type device struct {
	hal.Device
	machine *machine
}

// Unwrap serves [hal.Extension].
func (d *device) Unwrap() hal.Device { return d.Device }

func (d *device) Info() hal.DeviceInfo {
	info := d.Device.Info()
	info.ID, info.Virtual = spec.Driver, true
	return info
}

// Ledger adds the driver's own count to the machine's.
func (d *device) Ledger() hal.Ledger {
	driver, _ := hal.Extension[hal.LedgerKeeper](d.Device)
	ledger := d.machine.Ledger()
	ledger.BusReads = driver.Ledger().BusReads
	return ledger
}

func (d *device) Load(ctx context.Context, source hal.Source) (hal.Executable, error) {
	// The driver would put off loading a file of many code objects.
	if d.machine.unsupported != nil {
		return nil, d.machine.unsupported
	}
	loaded, err := d.Device.Load(ctx, source)
	if err != nil {
		return nil, err
	}
	return &executable{Executable: loaded, machine: d.machine}, nil
}

func (d *device) Close() error { return errors.Join(d.Device.Close(), d.machine.stop()) }

type executable struct {
	hal.Executable
	machine *machine

	mu          sync.Mutex
	descriptors []uint64
}

func (e *executable) Function(name string) (hal.Function, error) {
	f, err := e.Executable.Function(name)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	kernel := f.(hsa.Function)
	for _, address := range kernel.Descriptors() {
		e.machine.kernels.add(address, kernel)
		e.machine.AddUserKernel(address, name, f.Info().ArgumentBytes)
		e.descriptors = append(e.descriptors, address)
	}
	return f, nil
}

func (e *executable) Close() error {
	for _, address := range e.descriptors {
		e.machine.RemoveUserKernel(address)
		e.machine.kernels.remove(address)
	}
	return e.Executable.Close()
}
