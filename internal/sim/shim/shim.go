// Package shim puts a virtual machine under the unmodified ROCr of this process.
//
// It points ROCr's imports from libc and libdrm at functions in Go, so it needs neither a C compiler
// nor LD_PRELOAD. Other libraries go on seeing the real system.
package shim

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/sim"
)

var attached struct {
	sync.Mutex
	machine *sim.Machine
	config  sim.Config
	err     error // of installing the hooks, which cannot be undone
}

// Attach returns the machine under ROCr, to be given to [rocr.Library.Open]. The first call makes
// it, and calls with an equal config share it. It lasts as long as the process and must not be
// closed, since ROCr never lets go of its descriptors.
//
// If ROCr already runs on another machine, real or virtual, the error matches hal.ErrState.
func Attach(lib *rocr.Library, config sim.Config) (*sim.Machine, error) {
	attached.Lock()
	defer attached.Unlock()
	if attached.machine != nil && reflect.DeepEqual(attached.config, config) {
		return attached.machine, attached.err
	}
	machine, err := sim.New(config)
	if err != nil {
		return nil, err
	}
	if err := lib.Claim(machine); err != nil {
		return nil, errors.Join(err, machine.Close())
	}
	attached.machine, attached.config = machine, config
	attached.config.GPUs, attached.config.Nodes = slices.Clone(config.GPUs), maps.Clone(config.Nodes)
	if err := install(lib.Code(), machine); err != nil {
		attached.err = fmt.Errorf("putting a virtual GPU under %s: %w", lib.Path(), err)
	}
	return machine, attached.err
}
