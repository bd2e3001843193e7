package core

import (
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
	Kernels    Kernels
}

// Kernels names what some work runs, for the report after a fault.
type Kernels struct {
	Names     []string
	LastBatch LastBatch
}
