//go:build linux && (amd64 || arm64)

package cpu

import "structs"

// This file mirrors IREE's hal/local/executable_library.h.

const (
	libraryVersion  = 6
	maxBindings     = 64
	maxConstants    = 64
	localMemoryPage = 4096
)

// environment is the same for every call. Its constants and imports stay null.
type environment struct {
	_         structs.HostLayout
	_         [4]uintptr
	Processor [8]uint64
}

// dispatchState is the same for all workgroups of a dispatch.
type dispatchState struct {
	_                                   structs.HostLayout
	SizeX, SizeY                        uint32
	SizeZ, ConstantCount                uint16
	CountX, CountY                      uint32
	CountZ                              uint16
	MaxConcurrency, BindingCount        uint8
	Constants, Bindings, BindingLengths uintptr
}

type workgroupState struct {
	_               structs.HostLayout
	X, Y            uint32
	Z               uint16
	_               [6]byte
	LocalMemory     uintptr
	LocalMemorySize uint32
	_               uint32
}

// libraryHeader is the same in every version.
type libraryHeader struct {
	_                   structs.HostLayout
	Version             uint32
	_                   [12]byte
	Features, Sanitizer uint32
}

// libraryTables is what the query returns. It starts with the header's address.
// Functions, Attributes and Names are the addresses of arrays, by export.
type libraryTables struct {
	_                     structs.HostLayout
	_                     uint64
	ImportCount, _        uint32
	ImportNames           uint64
	ExportCount, _        uint32
	Functions, Attributes uint64
	_                     [2]uint64
	Names                 uint64
	_                     [4]uint64
	ConstantCount, _      uint32
}

type exportAttributes struct {
	_                           structs.HostLayout
	_                           uint64
	LocalMemoryPages            uint16
	ConstantCount, BindingCount uint8
	_                           [52]byte
}
