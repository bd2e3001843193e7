// Package rocr implements [hsa.Runtime] on ROCr, AMD's HSA runtime, which it loads at run time.
//
// ROCr is one per process. All runtimes that are open share it, with each other and with any other
// user such as HIP.
//
// A queue error ends only its queue. A memory fault or a reset ends ROCr for the rest of the
// process: Linux never again runs that process's queues on the GPU, and ROCr reports no second
// fault. All that is open can still be closed, and what would start work matches
// [hal.ErrDeviceLost].
package rocr

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
)

const ringVariable = "HSA_ALLOCATE_QUEUE_DEV_MEM"

// Library is the process's ROCr. It is never unloaded: a second copy of its state could not
// take over the GPU address space that the first one acquired.
type Library struct {
	code   ffi.Library
	api    *api
	path   string
	faults *faults

	mu      sync.Mutex
	under   kfd.System // see Claim
	users   int
	session *session // nil while ROCr is shut down
}

var process struct {
	sync.Mutex
	library *Library
}

// Load finds ROCr. If GOHAL_HSA_LIBRARY names a file, it is that. Otherwise it is the first of: one
// that is loaded already, or on LD_LIBRARY_PATH; that under ROCM_PATH; pip's in the active Python
// environment; that on the loader's path; one under a usual prefix; pip's outside an environment.
// Once Load has succeeded it always returns the same library.
// Its error matches [hal.ErrNoRuntime] and lists each place tried.
func Load() (*Library, error) {
	process.Lock()
	defer process.Unlock()
	if process.library != nil {
		return process.library, nil
	}
	var tried strings.Builder
	for _, place := range places() {
		lib, err := loadFile(place.file)
		if err == nil {
			process.library = lib
			return lib, nil
		}
		fmt.Fprintf(&tried, "\n  %s (%s): %s", place.file, place.why, strings.TrimPrefix(err.Error(), place.file+": "))
	}
	return nil, fmt.Errorf("%w: ROCr, AMD's HSA runtime, cannot be loaded; install it, or set %s to its file or %s to its prefix. Tried:%s",
		hal.ErrNoRuntime, libraryVariable, prefixVariable, &tried)
}

func loadFile(file string) (*Library, error) {
	code, err := ffi.Open(file)
	if err != nil {
		return nil, err
	}
	api, err := resolve(code)
	if err != nil {
		return nil, err
	}
	path, _ := api.start.Origin()
	if file, err := filepath.EvalSymlinks(path); err == nil {
		path = file
	}
	return &Library{code: code, api: api, path: path, faults: newFaults()}, nil
}

// Path returns the library's file, with links followed.
func (l *Library) Path() string { return l.path }

// Version returns the version in the name of the library's file, such as "1.14.0", or "unknown".
// ROCr is numbered apart from ROCm, whose release it does not know.
func (l *Library) Version() string {
	if version, ok := strings.CutPrefix(filepath.Base(l.path), libraryStem); ok && strings.Contains(version, ".") {
		return version
	}
	return "unknown"
}

// Code returns the loaded library.
func (l *Library) Code() ffi.Library { return l.code }

// Claim records that sys, a comparable value, is the machine under ROCr. ROCr keeps that machine's
// descriptors and memory even when it is shut down, so for the rest of the process any other
// machine is an error that matches [hal.ErrState]. So is a ROCr that other code has started.
func (l *Library) Claim(sys kfd.System) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.under == nil {
		if _, err := get[uint64](l.api.systemInfo, ffi.Int(systemFrequency)); !statusNotInitialized.is(err) {
			return occupied("a machine that other code has opened")
		}
	}
	return l.claim(sys)
}

func (l *Library) claim(sys kfd.System) error {
	switch l.under {
	case nil, sys:
		l.under = sys
		return nil
	case kfd.Host():
		return occupied("this computer's own GPUs")
	default:
		return occupied("a virtual machine")
	}
}

func occupied(by string) error {
	return fmt.Errorf("%w: ROCr is one per process, and already runs on %s; use runtime=native or another process", hal.ErrState, by)
}

// InitError reports that ROCr did not start. ROCr gives the same status for every cause, so the
// machine must be examined to tell which. It matches [hal.ErrNoDevice].
type InitError struct{ cause error }

// Error implements error.
func (e *InitError) Error() string { return "ROCr did not start: " + e.cause.Error() }

// Unwrap returns [hal.ErrNoDevice].
func (*InitError) Unwrap() error { return hal.ErrNoDevice }

// Open starts ROCr, unless it runs already, on the machine that sys stands for: see [Library.Claim].
// It asks sys only what ROCr cannot tell, and does without if there is no answer.
func (l *Library) Open(sys kfd.System) (hsa.Runtime, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := discovery.CheckVariables(os.Environ()); err != nil {
		return nil, err
	}
	// Writes to VRAM are combined, so a packet's header could arrive before its body.
	if os.Getenv(ringVariable) == "1" {
		return nil, &hal.UnsupportedError{Feature: "a queue in device memory", Need: ringVariable + " to be unset"}
	}
	before := l.under
	if err := l.claim(sys); err != nil {
		return nil, err
	}
	if err := l.faults.check(); err != nil {
		return nil, err
	}
	if l.session == nil {
		if err := l.api.startWithoutDumps(); err != nil {
			if !reachable(sys) {
				l.under = before
			}
			return nil, &InitError{err}
		}
		s, err := newSession(l, sys)
		if err != nil {
			return nil, errors.Join(err, l.api.shutDown.do())
		}
		l.session = s
	}
	l.users++
	return newClient(l.session), nil
}

// reachable reports whether ROCr can have got a descriptor from sys.
func reachable(sys kfd.System) bool {
	fd, err := sys.Open(kfd.DevicePath)
	return err == nil && sys.CloseFD(fd) == nil
}

// release undoes one Open. The last one shuts ROCr down, if it could then start again.
func (l *Library) release() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users--; l.users > 0 || !l.session.restarts || slices.ContainsFunc(l.session.gpus, (*gpu).keepsQueue) {
		return nil
	}
	s := l.session
	l.session = nil
	defer s.events.remove()
	return s.tearDown(nil, l.api.shutDown)
}
