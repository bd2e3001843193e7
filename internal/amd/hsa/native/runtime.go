//go:build linux

package native

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// leastMinor is the first version of the interface that passes a wave's exceptions to its queue.
const leastMinor = kfd.MinorDebugger

// needROCr is what provides the capabilities that this runtime lacks.
const needROCr = "runtime=rocr"

// session is one use of the runtime.
type session struct {
	*process
	monitor *monitor
	machine *discovery.Machine
	info    hsa.Info
	// gpus, devices and loaders are parallel.
	gpus    []hsa.GPU
	devices []*device
	loaders []loader
	cells   cellPool
	closed  sync.Once

	scratchRules hsa.ScratchRules
}

// Open starts a runtime on the GPUs that [discovery.Survey] finds visible. Any number may be open
// at once. sys must be comparable.
func Open(sys kfd.System) (hsa.Runtime, error) {
	machine := discovery.Survey(sys)
	if err := machine.Err(); err != nil {
		return nil, err
	}
	if v := machine.Interface; v.Major != 1 || v.Minor < leastMinor {
		return nil, &hal.UnsupportedError{
			Feature: fmt.Sprintf("the native runtime on KFD interface %v", v),
			Need:    fmt.Sprintf("interface 1.%d (Linux 6.5) or later, or %s", leastMinor, needROCr),
		}
	}
	if size := os.Getpagesize(); size != kfd.PageSize {
		return nil, &hal.UnsupportedError{Feature: fmt.Sprintf("a kernel with pages of %d bytes", size), Need: needROCr}
	}
	s := &session{
		process: processOf(sys),
		machine: machine,
		loaders: make([]loader, len(machine.GPUs)),
		info: hsa.Info{
			Name:           fmt.Sprintf("native (KFD %v)", machine.Interface),
			Missing:        missing(machine.Interface),
			PageSize:       kfd.PageSize,
			GenericTargets: true,
			CodeObjectV6:   true,
			XNACK:          machine.XNACK,
		},
		scratchRules: hsa.ReadScratchRules(),
	}
	var err error
	if s.devices, s.monitor, err = s.join(machine.GPUs); err != nil {
		return nil, fmt.Errorf("start the native runtime: %w", err)
	}
	if !s.hearsTraps() {
		s.info.Missing[hal.CapConfinedFaults] = "firmware that supports debugging, on every GPU"
	}
	for i, g := range machine.GPUs {
		if registers := s.devices[i].registers; registers != nil {
			g.HDPMemFlush, g.HDPRegFlush = registers.address(), registers.address()+4
		}
		s.gpus = append(s.gpus, g.GPU)
	}
	return s, nil
}

// missing lists what this runtime lacks on an interface from leastMinor on.
func missing(v discovery.Version) map[hal.Capability]string {
	needs := map[hal.Capability]string{hal.CapAdoptPointer: needROCr, hal.CapDMA: needROCr, hal.CapOrderedDMA: needROCr}
	if v.Minor < kfd.MinorGEMVA {
		need := fmt.Sprintf("KFD interface 1.%d (Linux 6.8) or later", kfd.MinorGEMVA)
		needs[hal.CapVirtualMemory], needs[hal.CapReadOnlyPages] = need, need
	}
	return needs
}

func (s *session) Info() hsa.Info { return s.info }

func (s *session) GPUs() []hsa.GPU { return slices.Clone(s.gpus) }

func (s *session) OnFault(hear func(gpu int, fault *hal.FaultError)) {
	s.monitor.listen(s, func(gpuID uint32, fault hal.FaultError) {
		// Another GPU's fault stops none of this session's queues.
		if gpu := s.indexOf(gpuID); gpu >= 0 || gpuID == 0 {
			hear(gpu, &fault)
		}
	})
}

// indexOf returns the index of the GPU that the kernel knows by gpuID, or -1.
func (s *session) indexOf(gpuID uint32) int {
	return slices.IndexFunc(s.devices, func(d *device) bool { return d.DriverID == gpuID })
}

func (s *session) device(gpu int) (*device, error) {
	if gpu < 0 || gpu >= len(s.devices) {
		return nil, fmt.Errorf("%w: GPU %d of %d", hal.ErrOutOfRange, gpu, len(s.devices))
	}
	return s.devices[gpu], nil
}

// reaches reports whether gpu can access the memory of owner, which is -1 for the host.
func (s *session) reaches(gpu, owner int) bool {
	return owner < 0 || owner == gpu || s.gpus[owner].Peers>>gpu&1 != 0
}

// accessors returns the devices of gpus, each of which must reach the memory of owner.
func (s *session) accessors(gpus []int, owner int) ([]*device, error) {
	var devices []*device
	for _, gpu := range gpus {
		d, err := s.device(gpu)
		if err != nil {
			return nil, err
		}
		if !s.reaches(gpu, owner) {
			return nil, &hal.UnsupportedError{
				Feature: fmt.Sprintf("access by GPU %d to the memory of GPU %d", gpu, owner),
				Need:    "an XGMI link, or a large BAR and PCIe peer-to-peer",
			}
		}
		if !slices.Contains(devices, d) {
			devices = append(devices, d)
		}
	}
	return devices, nil
}

func (s *session) Adopt(uint64, int64) (hsa.Memory, error) {
	return nil, &hal.UnsupportedError{Feature: "adopting a pointer", Need: needROCr}
}

func (s *session) CopyDMA(hsa.Copy) error {
	return &hal.UnsupportedError{Feature: "copying with a DMA engine", Need: needROCr}
}

func (s *session) Close() (err error) {
	s.closed.Do(func() {
		s.monitor.listen(s, nil)
		var errs []error
		for i := range s.loaders {
			errs = append(errs, s.loaders[i].close())
		}
		err = errors.Join(append(errs, s.cells.close(), s.leave())...)
	})
	return err
}
