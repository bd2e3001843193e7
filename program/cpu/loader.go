//go:build linux && (amd64 || arm64)

package cpu

import (
	"fmt"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/program/internal/hostcode"
)

// minStack leaves a kernel the 128 KiB that IREE's runtime gives it.
const minStack = 256 << 10

func init() { hostcode.Register(loader{}) }

type loader struct{}

func (loader) Format() string { return format }

func (loader) Feature(name string) (has, known bool) {
	f, known := features[name]
	return known && f.present(), known
}

func (loader) Load(image []byte) ([]hal.GoKernel, error) {
	if err := checkStack(); err != nil {
		return nil, err
	}
	o, err := parse(image, machine, uint64(os.Getpagesize()))
	if err != nil {
		return nil, err
	}
	m, err := newMapping(o)
	if err != nil {
		return nil, err
	}
	defer runtime.KeepAlive(m)
	initialisers, err := m.initialisers()
	if err != nil {
		return nil, err
	}
	for _, f := range initialisers {
		f.Call()
	}
	library := ffi.Func(m.base+m.query).Call(ffi.Int(libraryVersion), ffi.Ref(hostEnvironment()))
	exports, err := readLibrary(m, uint64(library))
	if err != nil {
		return nil, err
	}
	kernels := make([]hal.GoKernel, len(exports))
	for i, e := range exports {
		kernels[i] = e.kernel()
	}
	return kernels, nil
}

// checkStack looks at the limit from which the C library sizes threads' stacks.
func checkStack() error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_STACK, &limit); err == nil && limit.Cur < minStack {
		return fmt.Errorf("%w: threads have stacks of %d KiB, and CPU code needs %d: raise ulimit -s", hal.ErrOutOfMemory, limit.Cur>>10, minStack>>10)
	}
	return nil
}

// hostEnvironment tells microkernels which of their variants this CPU can run.
var hostEnvironment = sync.OnceValue(func() *environment {
	env := new(environment)
	for _, f := range features {
		if f.flag != 0 && f.present() && f.enable() {
			env.Processor[0] |= f.flag
		}
	}
	return env
})
