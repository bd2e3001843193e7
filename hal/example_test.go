package hal_test

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
)

// Errors match a sentinel, and some have a type with the details.
func Example() {
	info := hal.DeviceInfo{ID: "amdgpu", Needs: map[hal.Capability]string{hal.CapVirtualMemory: "ROCr 6.0 or later"}}
	err := info.Require(hal.CapVirtualMemory)

	fmt.Println(errors.Is(err, hal.ErrUnsupported))
	if unsupported, ok := errors.AsType[*hal.UnsupportedError](err); ok {
		fmt.Println(unsupported.Need)
	}
	// Output:
	// true
	// ROCr 6.0 or later
}

type pinning struct{ hal.Device }

func (pinning) PinHost([]byte, hal.MemoryFlags) (hal.Buffer, error) { return nil, hal.ErrOutOfMemory }

type logging struct{ hal.Device }

func (l logging) Unwrap() hal.Device { return l.Device }

// A wrapper with Unwrap keeps the optional interfaces of what it wraps.
func ExampleExtension() {
	var device hal.Device = logging{pinning{}}
	_, pins := hal.Extension[hal.HostImporter](device)
	_, reserves := hal.Extension[hal.Reserver](device)
	fmt.Println(pins, reserves)
	// Output: true false
}
