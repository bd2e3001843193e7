package kfd

import "structs"

// CapSVM is the bit of a node's "capability" property that offers [SVM].
const CapSVM = 1 << 27

// SVMSetAttributes is the operation of [SVMArgs] that registers a range and changes it.
const SVMSetAttributes = 0

// SVMArgs makes the process's own pages shared virtual memory, which GPUs reach at the CPU's
// addresses. Only munmap ends that. The attributes follow it, and count in the request's size.
type SVMArgs struct {
	_         structs.HostLayout
	Address   uint64
	Size      uint64
	Operation uint32
	Count     uint32 // of [SVMAttribute]
}

// Request returns [SVM].
func (*SVMArgs) Request() Request { return SVM }

// SVMAttribute is one setting of a range.
type SVMAttribute struct {
	_     structs.HostLayout
	Type  SVMAttributeType
	Value uint32
}

// SVMAttributeType says what an [SVMAttribute] sets (KFD_IOCTL_SVM_ATTR_*).
type SVMAttributeType uint32

// The attributes. The value of an access is a GPU's id.
const (
	SVMPreferredLocation SVMAttributeType = iota
	SVMPrefetchLocation
	SVMAccess
	SVMAccessInPlace
	SVMNoAccess
	SVMSetFlags
	SVMClearFlags
	SVMGranularity
)

// The flags of a range (KFD_IOCTL_SVM_FLAG_*).
const (
	SVMCoherent     = 1 << 1
	SVMReadOnly     = 1 << 3
	SVMExecutable   = 1 << 4
	SVMAlwaysMapped = 1 << 6
)
