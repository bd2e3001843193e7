package cuda

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// faults holds the statuses after which a context runs no more work.
var faults = map[status]hal.FaultKind{
	statusIllegalAddress:      hal.FaultMemory,
	statusMisalignedAddress:   hal.FaultMemory,
	statusAddressSpace:        hal.FaultMemory,
	statusStackError:          hal.FaultMemory,
	statusUncorrectableECC:    hal.FaultMemory,
	statusUncorrectableNVLink: hal.FaultMemory,
	statusContained:           hal.FaultMemory,
	statusIllegalInstruction:  hal.FaultInstruction,
	statusInvalidPC:           hal.FaultInstruction,
	statusAssert:              hal.FaultTrap,
	statusLaunchFailed:        hal.FaultTrap,
	statusTensorMemoryLeak:    hal.FaultTrap,
	statusLaunchTimeout:       hal.FaultQueue,
	statusContextDestroyed:    hal.FaultQueue,
	statusMPSTerminated:       hal.FaultQueue,
	statusExternalDevice:      hal.FaultQueue,
}

var sentinels = map[status]error{
	statusInvalidValue:      hal.ErrInvalidArgument,
	statusAlreadyRegistered: hal.ErrInvalidArgument,
	statusOutOfMemory:       hal.ErrOutOfMemory,
	statusOutOfResources:    hal.ErrOutOfRange,
	statusStubLibrary:       hal.ErrNoRuntime,
	statusNoCompiler:        hal.ErrNoRuntime,
	statusDriverMismatch:    hal.ErrNoRuntime,
	statusNoDevice:          hal.ErrNoDevice,
	statusDeviceUnavailable: hal.ErrNoDevice,
	statusInvalidImage:      hal.ErrMalformed,
	statusInvalidPTX:        hal.ErrMalformed,
	statusInvalidSource:     hal.ErrMalformed,
	statusNoBinary:          hal.ErrIncompatible,
	statusPTXVersion:        hal.ErrIncompatible,
	statusNotFound:          hal.ErrNotFound,
	statusNotPermitted:      hal.ErrPermission,
	statusNotSupported:      hal.ErrUnsupported,
}

// explain returns the error for a call that failed.
func (a *api) explain(symbol string, s status) error {
	var name, meaning uintptr
	a.errorName.Call(ffi.Int(s), ffi.Ref(&name))
	a.errorString.Call(ffi.Int(s), ffi.Ref(&meaning))
	detail := fmt.Sprintf("%s (%s)", cmp.Or(ffi.GoString(meaning), "unknown error"), cmp.Or(ffi.GoString(name), fmt.Sprint(s)))
	if kind, ok := faults[s]; ok {
		// The call that reports a fault is not the one that caused it.
		return &hal.FaultError{Kind: kind, Detail: detail, AddressUnknown: true}
	}
	if sentinel, ok := sentinels[s]; ok {
		return fmt.Errorf("%w: %s: %s", sentinel, symbol, detail)
	}
	return errors.New(symbol + ": " + detail)
}

// own returns this driver's object, from under any wrappers.
func own[T, V any](object V) (T, error) {
	found, ok := hal.Extension[T](object)
	if !ok {
		return found, fmt.Errorf("%w: the object was not made by the %s driver", hal.ErrInvalidArgument, name)
	}
	return found, nil
}
