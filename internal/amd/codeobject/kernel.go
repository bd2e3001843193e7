package codeobject

import "strings"

// Kernel describes a kernel, from its metadata and its descriptor.
type Kernel struct {
	// Name is the kernel's name, mangled if it is from C++.
	Name string
	// Symbol names the kernel descriptor; compilers append ".kd" to Name.
	Symbol string
	Kind   KernelKind
	// DescriptorOffset is the descriptor's place in the loaded image. A dispatch
	// packet's kernel object is the image's address plus this.
	DescriptorOffset uint64
	// EntryOffset is the first instruction's place in the loaded image.
	EntryOffset uint64

	// Args are in the metadata's order, hidden ones included. They lie within KernargSize,
	// and need not be aligned. Those that a caller passes overlap no others. If the metadata
	// gives no such list, the block is described as [ArgUntyped] words of 8 bytes.
	Args []Arg
	// KernargSize is the size of the argument block, and KernargAlign, a power of two, its alignment.
	KernargSize, KernargAlign uint32

	// GroupSegmentSize is the bytes of LDS for each workgroup, without any that a launch adds.
	GroupSegmentSize uint32
	// PrivateSegmentSize is the bytes of scratch for each work-item, without a dynamic stack.
	PrivateSegmentSize uint32
	// DynamicStack reports that the stack's size is unknown, as with recursion or indirect calls.
	DynamicStack bool

	// RequiredWorkgroupSize is the only size that the kernel may be launched with, or zero.
	RequiredWorkgroupSize [3]uint32
	// MaxWorkgroupSize bounds the number of work-items in a workgroup.
	MaxWorkgroupSize uint32
	// ClusterSize is the workgroups in each cluster that the kernel must be launched in, or zero.
	ClusterSize [3]uint32
	// WavefrontSize is 32 or 64.
	WavefrontSize uint32

	// SGPRs, VGPRs and AGPRs count the scalar, vector and accumulator registers used.
	SGPRs, VGPRs, AGPRs uint32
	// SGPRSpills and VGPRSpills count the stores of registers that did not fit.
	SGPRSpills, VGPRSpills uint32
	// Resources is the descriptor's COMPUTE_PGM_RSRC1.
	Resources uint32
}

// KernelKind says who launches a kernel.
type KernelKind string

const (
	// KernelNormal is launched by the program.
	KernelNormal KernelKind = "normal"
	// KernelInit runs the constructors of globals, once after loading.
	KernelInit KernelKind = "init"
	// KernelFini runs the destructors of globals, once before unloading.
	KernelFini KernelKind = "fini"
)

// Arg is a kernel argument. Name, TypeName and the qualifiers are there only if the compiler kept them.
type Arg struct {
	Name         string
	TypeName     string
	Kind         ArgKind
	Offset, Size uint32

	// AddressSpace is what a pointer points to: global, constant, local, generic, private or region.
	AddressSpace string
	// PointeeAlign, a power of two or zero, is the alignment of an [ArgDynamicSharedPointer]'s memory.
	PointeeAlign uint32
	// Access is what the source declares, and ActualAccess what the compiler found.
	Access, ActualAccess Access
	Const, Restrict      bool
}

// Access says how a kernel uses the memory behind an argument. It is empty if unknown.
type Access string

// ReadOnly is the one kind of access that changes how a kernel is launched.
const ReadOnly Access = "read_only"

// ArgKind is the metadata's .value_kind. There are more than are listed here, such as "image".
type ArgKind string

// The kinds of argument that a caller passes.
const (
	ArgByValue              ArgKind = "by_value"
	ArgGlobalBuffer         ArgKind = "global_buffer"
	ArgDynamicSharedPointer ArgKind = "dynamic_shared_pointer"
	// ArgUntyped is this package's kind for bytes of which the metadata says nothing usable.
	ArgUntyped ArgKind = "untyped"
)

// The kinds of argument that the runtime fills in.
const (
	HiddenNone             ArgKind = "hidden_none"
	HiddenBlockCountX      ArgKind = "hidden_block_count_x"
	HiddenBlockCountY      ArgKind = "hidden_block_count_y"
	HiddenBlockCountZ      ArgKind = "hidden_block_count_z"
	HiddenGroupSizeX       ArgKind = "hidden_group_size_x"
	HiddenGroupSizeY       ArgKind = "hidden_group_size_y"
	HiddenGroupSizeZ       ArgKind = "hidden_group_size_z"
	HiddenRemainderX       ArgKind = "hidden_remainder_x"
	HiddenRemainderY       ArgKind = "hidden_remainder_y"
	HiddenRemainderZ       ArgKind = "hidden_remainder_z"
	HiddenGlobalOffsetX    ArgKind = "hidden_global_offset_x"
	HiddenGlobalOffsetY    ArgKind = "hidden_global_offset_y"
	HiddenGlobalOffsetZ    ArgKind = "hidden_global_offset_z"
	HiddenGridDims         ArgKind = "hidden_grid_dims"
	HiddenPrintfBuffer     ArgKind = "hidden_printf_buffer"
	HiddenHostcallBuffer   ArgKind = "hidden_hostcall_buffer"
	HiddenMultigridSyncArg ArgKind = "hidden_multigrid_sync_arg"
	HiddenHeapV1           ArgKind = "hidden_heap_v1"
	HiddenDefaultQueue     ArgKind = "hidden_default_queue"
	HiddenCompletionAction ArgKind = "hidden_completion_action"
	HiddenDynamicLDSSize   ArgKind = "hidden_dynamic_lds_size"
	HiddenPrivateBase      ArgKind = "hidden_private_base"
	HiddenSharedBase       ArgKind = "hidden_shared_base"
	HiddenQueuePtr         ArgKind = "hidden_queue_ptr"
)

// Hidden reports whether the runtime, not the caller, supplies the argument.
func (k ArgKind) Hidden() bool { return strings.HasPrefix(string(k), "hidden_") }

// ExplicitSize returns where the last argument that a caller passes ends.
func (k *Kernel) ExplicitSize() uint32 {
	var end uint32
	for i := range k.Args {
		if a := &k.Args[i]; !a.Kind.Hidden() {
			end = max(end, a.Offset+a.Size)
		}
	}
	return end
}
