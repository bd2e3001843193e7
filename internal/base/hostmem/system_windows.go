package hostmem

import (
	"math"
	"unsafe"

	"golang.org/x/sys/windows"
)

var globalMemoryStatusEx = windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")

func totalMemory() uint64 {
	// MEMORYSTATUSEX of sysinfoapi.h.
	var status struct {
		length, _     uint32
		totalPhysical uint64
		_             [6]uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	if ok, _, _ := globalMemoryStatusEx.Call(uintptr(unsafe.Pointer(&status))); ok == 0 {
		return assumedTotal
	}
	return status.totalPhysical
}

// availableMemory sets no bound: Windows commits what it grants, so probe is exact.
func availableMemory() uint64 { return math.MaxUint64 }

// probe reports whether the system would grant size bytes now.
func probe(size uintptr) error {
	address, err := windows.VirtualAlloc(0, size, windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return err
	}
	return windows.VirtualFree(address, 0, windows.MEM_RELEASE)
}
