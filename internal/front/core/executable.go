package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/gohal/gohal/hal"
)

// Source is where an executable comes from.
type Source struct {
	// Open returns the source, and a file to close after its last read, or nil.
	Open func() (hal.Source, io.Closer, error)
	// Loader is set for a source of many files. What Open returns then only names it.
	Loader Loader
}

// Loader makes one executable of many that it has a device's driver load.
type Loader interface {
	Load(ctx context.Context, d *Device) (hal.Executable, error)
}

// Executable is a loaded executable.
type Executable struct {
	Resource
	Name string
	HAL  hal.Executable
	// File is closed with the executable. It may be nil.
	File io.Closer

	// Mu guards what has been looked up so far.
	Mu        sync.Mutex
	Functions map[string]*Function
	Globals   []*Memory
}

// String implements [Object].
func (e *Executable) String() string { return fmt.Sprintf("the executable %q", e.Name) }

// Destroy implements [Object].
func (e *Executable) Destroy() error {
	var errs []error
	if e.HAL != nil {
		errs = append(errs, e.HAL.Close())
	}
	if e.File != nil {
		errs = append(errs, e.File.Close())
	}
	return errors.Join(errs...)
}

// Function is a kernel of an executable.
type Function struct {
	Executable *Executable
	HAL        hal.Function
	Info       hal.FunctionInfo
	// Contract is nil if the driver knows all that a launch needs.
	Contract *Contract
	Kernels  Kernels
}

// Kernels names what some work runs, for the report after a fault.
type Kernels struct {
	Names     []string
	LastBatch LastBatch
}
