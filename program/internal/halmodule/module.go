// Package halmodule implements the two modules that IREE's programs import, hal and
// io_parameters, on gohal's public API.
//
// A call of a program is a [session], which issues the program's queue operations on
// one stream for each GPU. A stream is in order, so most of the program's fences
// cost nothing: they only name a place in a stream.
package halmodule

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/vm"
)

// Config is what a program's host modules work with.
type Config struct {
	Device *device.Device
	// Name starts the names of the program's streams.
	Name string
	// Weights holds the providers of each scope, in the order in which they are searched.
	Weights map[string][]Weights
	// Trace receives the tensors that the program traces.
	Trace io.Writer
}

// Module is the state behind one program's host modules. It is safe for concurrent use.
type Module struct {
	config Config
	info   hal.DeviceInfo
	// gpus holds IREE's devices.
	gpus []gpu
	// isCPU is set for a device that runs Go kernels.
	isCPU bool
	// allPeers is set if every GPU can access every other's memory.
	allPeers bool
	// variables counts the live buffers that the initializers made, constants aside.
	variables atomic.Int32

	// mu guards the rest.
	mu sync.Mutex
	// sessions counts those that were ever made.
	sessions    int
	idle        []*session
	executables map[*vm.Buffer]*code
	// retiring holds the streams of failed sessions that are still open.
	retiring map[*device.Stream]bool
	// releaseErr is the first error from closing something that the program let go of.
	releaseErr error

	// tracing holds a token while a call writes to config.Trace.
	tracing chan struct{}
}

// New returns the host modules' state for one program.
func New(config Config) *Module {
	m := &Module{
		config: config, info: config.Device.Info(), isCPU: config.Device.Accepts(hal.FormatGo),
		executables: make(map[*vm.Buffer]*code), retiring: make(map[*device.Stream]bool), tracing: make(chan struct{}, 1),
	}
	m.describeGPUs()
	return m
}

// HasVariables reports whether the initializers left buffers that calls may write.
// The compiler drops the store of a global that is updated in place, so a program
// can have state without storing any global.
func (m *Module) HasVariables() bool { return m.variables.Load() > 0 }

// Close releases what the module keeps between calls. No session is running.
func (m *Module) Close() error {
	for _, s := range m.idle {
		s.closeStreams()
	}
	for _, c := range m.executables {
		c.Release()
	}
	m.idle, m.executables = nil, nil
	m.mu.Lock()
	defer m.mu.Unlock()
	for stream := range m.retiring {
		m.releaseErr = errors.Join(m.releaseErr, stream.Close())
	}
	return m.releaseErr
}

// close closes c, and keeps an error for [Module.Close], since the VM's releases cannot fail.
func (m *Module) close(c io.Closer) {
	err := c.Close()
	if err == nil || errors.Is(err, hal.ErrClosed) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.releaseErr == nil {
		m.releaseErr = err
	}
}
