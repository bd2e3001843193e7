package container

import (
	"slices"

	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/base/input"
)

// Export is a function of an IREE executable. Its argument block is a pointer for each
// binding and then the constants. The kernel's metadata may list fewer, never more.
type Export struct {
	// Name is the kernel's name.
	Name string
	// Ordinal is the function's number in its executable.
	Ordinal int
	// WorkgroupSize is the size to launch it with.
	WorkgroupSize [3]uint32
	// ConstantCount is the number of 32-bit constants.
	ConstantCount uint32
	// Bindings has an element for each binding.
	Bindings []BindingFlags
	// DynamicLDS is the bytes of LDS that a launch adds to the kernel's own.
	DynamicLDS uint32
}

// BindingFlags describe a binding of an [Export].
type BindingFlags uint64

const (
	// BindingReadOnly marks a binding that the kernel does not write.
	BindingReadOnly BindingFlags = 1 << iota
	// BindingIndirect marks a binding whose buffer is expected to change between replays.
	BindingIndirect
)

// Export returns the entry's export of a kernel, or nil.
func (e *Entry) Export(name string) *Export {
	i := slices.IndexFunc(e.Exports, func(x Export) bool { return x.Name == name })
	if i < 0 {
		return nil
	}
	return &e.Exports[i]
}

// ArgumentSize returns the size in bytes of the bindings and the constants.
func (x *Export) ArgumentSize() uint32 { return 8*uint32(len(x.Bindings)) + 4*x.ConstantCount }

func (x *Export) checkAgrees(info *codeobject.Info) error {
	k := info.Kernel(x.Name)
	if k == nil {
		return input.Damaged("export %q is not a kernel of its code object", x.Name)
	}
	if k.ExplicitSize() > x.ArgumentSize() {
		return input.Damaged("export %q has %d bindings and %d constants, but its kernel takes %d bytes of arguments",
			x.Name, len(x.Bindings), x.ConstantCount, k.ExplicitSize())
	}
	if k.RequiredWorkgroupSize != [3]uint32{} && k.RequiredWorkgroupSize != x.WorkgroupSize {
		return input.Damaged("export %q has workgroup size %v, but its kernel requires %v", x.Name, x.WorkgroupSize, k.RequiredWorkgroupSize)
	}
	items := uint64(1)
	for _, n := range x.WorkgroupSize {
		if items *= uint64(n); items == 0 || items > uint64(k.MaxWorkgroupSize) {
			return input.Damaged("export %q has workgroup size %v, and its kernel allows 1 to %d work-items", x.Name, x.WorkgroupSize, k.MaxWorkgroupSize)
		}
	}
	return nil
}
