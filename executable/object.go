package executable

import (
	"cmp"

	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/amd/codeobject/support"
	"github.com/gohal/gohal/internal/amd/target"
)

// Object describes one code object of an [Inspection]. Here and in its parts,
// sizes are in bytes and no slice is nil.
type Object struct {
	// Name is the id in its bundle, or the path in an IREE file. A bare code object has none.
	Name string `json:"name"`
	// Group numbers the file's parts, such as a library's bundles. The objects
	// of a group are one program built for different targets.
	Group  int    `json:"group"`
	Target string `json:"target"`
	// Size is the size after any decompression.
	Size int64 `json:"size"`
	// Version is the code object version.
	Version int      `json:"version"`
	Kernels []Kernel `json:"kernels"`
	Globals []Global `json:"globals"`
	// Exports holds the kernels that an IREE executable offers.
	Exports []Export `json:"exports"`
	// Undefined names the symbols that the code uses and lacks. With any, it cannot be loaded.
	Undefined []string `json:"undefined"`
	// Stripped is set if the symbol table in which ROCr looks for kernels is missing.
	Stripped bool `json:"stripped"`
}

// Kernel describes a compiled kernel and what it uses.
type Kernel struct {
	// Name is mangled if the kernel is from C++.
	Name string `json:"name"`
	// Kind is "normal", or "init" or "fini" for one that the driver runs itself.
	Kind string `json:"kind"`
	// Refusal says why loading the kernel, or looking it up, would fail on any
	// device. It is empty for a kernel that a device of its target takes.
	Refusal string `json:"refusal"`
	// Arguments holds what a caller passes, and Hidden what the driver adds.
	// Both lie in a block of ArgumentBytes.
	Arguments     []Argument `json:"arguments"`
	Hidden        []Argument `json:"hidden"`
	ArgumentBytes uint32     `json:"argument_bytes"`

	// GroupSize is the one workgroup size that the kernel works with, or zero.
	GroupSize     [3]uint32 `json:"group_size"`
	MaxGroupItems uint32    `json:"max_group_items"`
	WavefrontSize uint32    `json:"wavefront_size"`
	// SharedBytes is the LDS of a workgroup, without what a launch adds.
	SharedBytes uint32 `json:"lds_bytes"`
	// PrivateBytes is the scratch memory of a work-item, without a DynamicStack.
	PrivateBytes uint32 `json:"scratch_bytes"`
	DynamicStack bool   `json:"dynamic_stack"`

	// SGPRs, VGPRs and AGPRs count the scalar, vector and accumulator registers.
	SGPRs uint32 `json:"sgprs"`
	VGPRs uint32 `json:"vgprs"`
	AGPRs uint32 `json:"agprs"`
	// SGPRSpills and VGPRSpills count the registers that did not fit.
	SGPRSpills uint32 `json:"sgpr_spills"`
	VGPRSpills uint32 `json:"vgpr_spills"`

	compiled  *codeobject.Kernel
	processor target.Processor
}

// Argument is a field of a kernel's argument block.
type Argument struct {
	// Name and Type are as in the source, if the compiler kept them.
	Name string `json:"name"`
	Type string `json:"type"`
	// Kind is LLVM's word, such as "by_value", "global_buffer" or "hidden_grid_dims".
	Kind   string `json:"kind"`
	Offset uint32 `json:"offset"`
	Size   uint32 `json:"size"`
	// Access is "read_only", "write_only" or "read_write", if the compiler knows.
	Access string `json:"access"`
}

// Global is a variable in device memory.
type Global struct {
	Name string `json:"name"`
	Size uint64 `json:"size"`
}

// Export says how IREE calls a kernel: with a pointer for each of its bindings,
// and then its 32-bit constants.
type Export struct {
	Name      string    `json:"name"`
	Ordinal   int       `json:"ordinal"`
	Bindings  int       `json:"bindings"`
	Constants uint32    `json:"constants"`
	GroupSize [3]uint32 `json:"group_size"`
	// SharedBytes is the LDS that a launch adds to the kernel's own.
	SharedBytes uint32 `json:"lds_bytes"`
}

func newObject(listing container.Listing) Object {
	entry, info := listing.Entry, cmp.Or(listing.Info, new(codeobject.Info))
	o := Object{
		Name: entry.Name, Group: entry.Group, Target: entry.Target.String(), Size: entry.Size,
		Version: info.Version, Stripped: info.Stripped, Undefined: append([]string{}, info.Undefined...),
		Kernels: make([]Kernel, len(info.Kernels)),
		Globals: make([]Global, len(info.Globals)),
		Exports: make([]Export, len(entry.Exports)),
	}
	for i := range info.Kernels {
		o.Kernels[i] = newKernel(&info.Kernels[i], entry.Target.Processor)
	}
	noteRefusals(o.Kernels, listing)
	for i, g := range info.Globals {
		o.Globals[i] = Global{Name: g.Name, Size: g.Size}
	}
	for i, x := range entry.Exports {
		o.Exports[i] = Export{
			Name: x.Name, Ordinal: x.Ordinal, Bindings: len(x.Bindings), Constants: x.ConstantCount,
			GroupSize: x.WorkgroupSize, SharedBytes: x.DynamicLDS,
		}
	}
	return o
}

// noteRefusals asks of each kernel what the driver would.
func noteRefusals(kernels []Kernel, listing container.Listing) {
	if len(kernels) == 0 {
		return
	}
	var checker support.Checker
	object, objectErr := listing.Load()
	if objectErr == nil {
		checker, objectErr = support.CheckObject(object)
	}
	for i := range kernels {
		k, err := &kernels[i], objectErr
		if err == nil {
			err = checker.Check(k.compiled, listing.Entry.Export(k.Name))
		}
		if err != nil {
			k.Refusal = err.Error()
		}
	}
}

func newKernel(from *codeobject.Kernel, processor target.Processor) Kernel {
	k := Kernel{
		Name: from.Name, Kind: string(from.Kind),
		Arguments: make([]Argument, 0, len(from.Args)), Hidden: []Argument{}, ArgumentBytes: from.KernargSize,
		GroupSize: from.RequiredWorkgroupSize, MaxGroupItems: from.MaxWorkgroupSize, WavefrontSize: from.WavefrontSize,
		SharedBytes: from.GroupSegmentSize, PrivateBytes: from.PrivateSegmentSize, DynamicStack: from.DynamicStack,
		SGPRs: from.SGPRs, VGPRs: from.VGPRs, AGPRs: from.AGPRs, SGPRSpills: from.SGPRSpills, VGPRSpills: from.VGPRSpills,
		compiled: from, processor: processor,
	}
	for _, a := range from.Args {
		list := &k.Arguments
		if a.Kind.Hidden() {
			list = &k.Hidden
		}
		*list = append(*list, Argument{
			Name: a.Name, Type: a.TypeName, Kind: string(a.Kind), Offset: a.Offset, Size: a.Size,
			Access: string(cmp.Or(a.ActualAccess, a.Access)),
		})
	}
	return k
}
