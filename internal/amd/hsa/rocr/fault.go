package rocr

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// faults records the one memory fault or reset that ROCr reports in a process.
type faults struct {
	// happened is closed once gpu and first are set.
	happened chan struct{}
	gpu      int
	first    hal.FaultError

	mu        sync.Mutex
	listeners map[*client]func(gpu int, fault *hal.FaultError)
}

func newFaults() *faults {
	return &faults{happened: make(chan struct{}), listeners: map[*client]func(int, *hal.FaultError){}}
}

// check returns an error if there has been a fault.
func (f *faults) check() error {
	select {
	case <-f.happened:
		fault := f.first
		return fmt.Errorf("ROCr runs no more work in this process, which must be restarted: %w", &fault)
	default:
		return nil
	}
}

// race runs a call that would never return after a fault, and gives it up if one happens.
func (f *faults) race(call func() error) error {
	if err := f.check(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-f.happened:
		return f.check()
	}
}

// listen sets r's handler, or removes it if handler is nil. It passes on an earlier fault.
func (f *faults) listen(r *client, handler func(int, *hal.FaultError)) {
	f.mu.Lock()
	late := f.check() != nil
	if handler == nil {
		delete(f.listeners, r)
	} else {
		f.listeners[r] = handler
	}
	f.mu.Unlock()
	if late && handler != nil {
		f.tell(r, handler)
	}
}

func (f *faults) record(gpu int, fault hal.FaultError) {
	f.mu.Lock()
	if f.check() != nil {
		f.mu.Unlock()
		return
	}
	f.gpu, f.first = gpu, fault
	close(f.happened)
	listeners := maps.Clone(f.listeners)
	f.mu.Unlock()
	for r, handler := range listeners {
		contain(func() { f.tell(r, handler) })
	}
}

// tell reports the fault for its own GPU and then for the others, where the next would go unnoticed.
func (f *faults) tell(r *client, handler func(int, *hal.FaultError)) {
	fault := f.first
	handler(f.gpu, &fault)
	for gpu := range r.gpus {
		if f.gpu >= 0 && gpu != f.gpu {
			fault := f.first
			fault.Detail += fmt.Sprintf(" (on GPU %d; under ROCr one fault ends the use of all GPUs)", f.gpu)
			handler(gpu, &fault)
		}
	}
}

// onEvent is called by ROCr with the address of an hsa_amd_event_t.
func (s *session) onEvent(address uintptr) {
	event := ffi.At[systemEvent](address)
	var fault hal.FaultError
	switch event.Type {
	case eventMemoryFault:
		fault = hal.FaultError{Kind: hal.FaultMemory, Address: event.Address, Detail: faultReasons(event.Reason)}
		fault.AddressUnknown = event.Address == 0 && event.Reason&faultOfHardware != 0
	case eventReset:
		fault = hal.FaultError{Kind: hal.FaultQueue, Detail: "the GPU was reset after a hang"}
		if ffi.At[resetEvent](address).Cause&resetECC != 0 {
			fault.Detail = "the GPU was reset after an ECC error"
		}
	default:
		return // The other events announce a shutdown, or a failure that its call returns as well.
	}
	gpu := s.indexOf(event.Agent)
	// Linux tells of the failure of any GPU, also one that ROCR_VISIBLE_DEVICES hides.
	if gpu < 0 && (event.Type == eventReset || fault.AddressUnknown) {
		slog.Warn("a hidden GPU failed, and ROCr will not report the next such failure of any GPU", "cause", fault.Detail)
		return
	}
	s.faults.record(gpu, fault)
}

// faultOfHardware holds the reasons for a memory fault that no access caused.
const faultOfHardware = faultDRAMECC | faultSRAMECC | faultHang

func faultReasons(mask uint32) string {
	if mask&faultNotPresent != 0 {
		// Linux also says which permission the access needed, as if the page lacked only that.
		mask &^= faultReadOnly | faultNoExecute
	}
	if mask&faultOfHardware != 0 {
		mask &^= faultImprecise // There is no address to doubt.
	}
	reasons := map[uint32]string{
		faultNotPresent: "the page is not mapped",
		faultReadOnly:   "the page is read-only",
		faultNoExecute:  "the page is not executable",
		faultHostOnly:   "only the host may access the page",
		faultDRAMECC:    "ECC error in DRAM",
		faultImprecise:  "the address may be inexact",
		faultSRAMECC:    "ECC error in SRAM",
		faultHang:       "the GPU hung",
	}
	var found []string
	for _, bit := range slices.Sorted(maps.Keys(reasons)) {
		if mask&bit != 0 {
			found = append(found, reasons[bit])
		}
	}
	if len(found) == 0 {
		return "no reason was given"
	}
	return strings.Join(found, ", ")
}

// queueFault describes the status that a queue stopped with. A bad packet is not confined: Linux may
// reset the GPU to remove its queue.
func (a *api) queueFault(s status) *hal.FaultError {
	fault := &hal.FaultError{Kind: hal.FaultQueue, Detail: a.createQueue.explain(s)}
	switch s {
	case statusMemoryFault, statusApertureViolation:
		fault.Kind, fault.AddressUnknown = hal.FaultMemory, true
	case statusIllegalInstruction:
		fault.Kind, fault.Confined = hal.FaultInstruction, true
	case statusException:
		fault.Kind, fault.Confined = hal.FaultTrap, true
	case statusOutOfResources:
		fault.Detail, fault.Confined = "there is no memory for a kernel's scratch ("+fault.Detail+")", true
	}
	return fault
}
