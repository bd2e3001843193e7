package dlpack

import "structs"

// These mirror dlpack/dlpack.h.
const (
	majorVersion = 1
	minorVersion = 3

	flagReadOnly = 1 << 0
	flagCopied   = 1 << 1
	flagPadded   = 1 << 2
)

// plainTensor is DLTensor.
type plainTensor struct {
	_              structs.HostLayout
	Data           uintptr
	DeviceType     DeviceType
	DeviceID       int32
	Rank           int32
	Type           DataType
	Shape, Strides *int64
	ByteOffset     uint64
}

// managedUnversioned is DLManagedTensor.
type managedUnversioned struct {
	_                structs.HostLayout
	Tensor           plainTensor
	Context, Deleter uintptr
}

// managedVersioned is DLManagedTensorVersioned. Every major version keeps the
// fields up to Flags.
type managedVersioned struct {
	_                structs.HostLayout
	Major, Minor     uint32
	Context, Deleter uintptr
	Flags            uint64
	Tensor           plainTensor
}
