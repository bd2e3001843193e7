package hal

// GoKernel is a kernel written in Go, for drivers that run on the CPU.
type GoKernel struct {
	Name string
	// Params declares the parameters. Kind is needed for each, and Size for a
	// [ParamValue]. The driver chooses the offsets.
	Params []Param
	// GroupSize is the one workgroup size that the kernel works with, or zero.
	GroupSize [3]uint32
	// SharedBytes is the shared memory that the kernel always has.
	SharedBytes uint32
	// Run is called once for each workgroup, on many goroutines at once. It
	// must not keep the workgroup or its slices. A panic fails the dispatch.
	Run func(*Workgroup)
	// RunGroups is optional, and a driver may call it in place of Run. It suits a
	// kernel that is costly to enter, such as one in C. A call does n workgroups, at
	// least one, from first.ID on with x changing fastest. An error fails the dispatch.
	RunGroups func(first *Workgroup, n int) error
}

// Workgroup is one call of a [GoKernel].
type Workgroup struct {
	// ID is this workgroup's place among Count of them, each of Size work-items.
	ID, Count, Size [3]uint32
	// Offset is the global id of the dispatch's first work-item.
	Offset [3]uint32
	// Args holds one slice for each parameter: a value's bytes, a buffer's
	// memory, or the part of Shared that a [ParamShared] was given. A null
	// pointer is nil.
	Args [][]byte
	// Shared is this workgroup's scratch memory, with undefined contents.
	Shared []byte
}
