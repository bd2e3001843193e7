package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/lazy"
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

	Functions lazy.Map[string, *Function]

	mu      sync.Mutex // guards the rest
	globals map[globalKey]*Memory
	// globalsClosed refuses new globals, which nothing would close.
	globalsClosed bool
}

type globalKey struct {
	name string
	gpu  int
}

// everyGPU is the gpu in the key of a managed variable, which has only one copy.
const everyGPU = -1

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

// Await runs call, which may block in a driver or a source's reader, and keeps e loaded until
// that ends. If ctx ends first, Await returns at once and leaves call to finish by itself.
func Await[T any](ctx context.Context, e *Executable, call func() (T, error)) (none T, err error) {
	if err := e.Acquire(); err != nil {
		return none, err
	}
	run := func() (T, error) {
		defer e.Release()
		value, err := call()
		if err != nil && e.Closed() { // That has made its reads fail.
			err = e.ClosedError()
		}
		return value, err
	}
	if ctx.Done() == nil {
		return run()
	}
	var result struct {
		value T
		err   error
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		result.value, result.err = run()
	}()
	select {
	case <-ended:
		return result.value, result.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// WhileOpen returns a reader of data that fails once e is closed. A load that nobody
// waits for then ends early, and leaves alone bytes that are the application's again.
func (e *Executable) WhileOpen(data io.ReaderAt) io.ReaderAt { return whileOpen{e, data} }

type whileOpen struct {
	executable *Executable
	data       io.ReaderAt
}

func (r whileOpen) ReadAt(p []byte, offset int64) (int, error) {
	if r.executable.Closed() {
		return 0, r.executable.ClosedError()
	}
	return r.data.ReadAt(p, offset)
}

// Global returns a variable that [Executable.AddGlobal] was given, or nil.
func (e *Executable) Global(name string, gpu int) *Memory {
	e.mu.Lock()
	defer e.mu.Unlock()
	return cmp.Or(e.globals[globalKey{name, gpu}], e.globals[globalKey{name, everyGPU}])
}

// AddGlobal takes over the memory of a variable, and returns the one to use: if
// another caller has added the same variable meanwhile, m is closed.
func (e *Executable) AddGlobal(m *Memory) (*Memory, error) {
	kept, err := e.keepGlobal(m)
	if kept != m {
		e.device.DeferError(m.Close())
	}
	return kept, err
}

func (e *Executable) keepGlobal(m *Memory) (*Memory, error) {
	key := globalKey{m.Name, m.GPU}
	if m.Type == hal.HostPinned {
		key.gpu = everyGPU
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.globalsClosed {
		return nil, e.ClosedError()
	}
	if e.globals == nil {
		e.globals = make(map[globalKey]*Memory)
	}
	if e.globals[key] == nil {
		e.globals[key] = m
	}
	return e.globals[key], nil
}

// CloseWithGlobals closes e's variables and then e. In that order an executable that
// nothing else uses is destroyed by its own Close, which can return the error.
func (e *Executable) CloseWithGlobals() error {
	e.mu.Lock()
	globals := e.globals
	e.globals, e.globalsClosed = nil, true
	e.mu.Unlock()
	for _, m := range globals {
		e.device.DeferError(m.Close())
	}
	return e.Close()
}
