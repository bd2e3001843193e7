package support

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/codeobject"
)

// service is something that HIP or OpenCL provides to kernels. All but gridSync are refused.
type service struct {
	name string
	arg  codeobject.ArgKind
	// symbol starts the names of the device library's functions that use it.
	symbol string
}

var gridSync = service{"a cooperative launch", codeobject.HiddenMultigridSyncArg, "__ockl_grid_sync"}

var services = []service{
	{"hostcall with no hidden argument for it, as beside a buffered printf in code object version 4", codeobject.HiddenHostcallBuffer, "__ockl_hostcall"},
	gridSync,
	{"device-side enqueue", codeobject.HiddenDefaultQueue, "__enqueue_kernel"},
}

// usedBy reports whether a function itself uses the service.
func (s service) usedBy(f *codeobject.Function, c *chip.Chip) bool {
	return strings.HasPrefix(f.Name, s.symbol) || s.arg == codeobject.HiddenMultigridSyncArg && hasGridBarrier(f.Code, c)
}

// hasGridBarrier looks for ds_gws_barrier, with which older chips synchronise a
// grid. It needs no hidden argument, but a queue that owns the hardware's barrier.
func hasGridBarrier(code []byte, c *chip.Chip) bool {
	const register = 0xff << 32
	for ; len(code) >= 8; code = code[4:] {
		if binary.LittleEndian.Uint64(code)&^register == uint64(c.GWSBarrier) {
			return true
		}
	}
	return false
}

// needs is what a code object's machine code tells of the services that it uses.
type needs struct {
	info *codeobject.Info
	chip chip.Chip // that the code is for
	// users holds, for each service, the functions from which calls lead to it.
	users map[service]users
}

type users struct {
	offsets map[uint64]bool
	// stored is set if a pointer in a variable leads to one of them.
	stored bool
}

func findNeeds(object *codeobject.Object, functions []codeobject.Function) *needs {
	callers := make([][]int, len(functions))
	for caller := range functions {
		for _, callee := range functions[caller].Calls {
			callers[callee] = append(callers[callee], caller)
		}
	}
	n := &needs{info: object.Info, chip: object.Target.Processor.Chip(), users: make(map[service]users)}
	for _, s := range services {
		var found []int
		seen := make([]bool, len(functions))
		for i := range functions {
			if s.usedBy(&functions[i], &n.chip) {
				found = append(found, i)
			}
		}
		u := users{offsets: make(map[uint64]bool)}
		for ; len(found) > 0; found = found[1:] {
			if i := found[0]; !seen[i] {
				seen[i], u.offsets[functions[i].Offset], u.stored = true, true, u.stored || functions[i].Stored
				found = append(found, callers[i]...)
			}
		}
		n.users[s] = u
	}
	return n
}

// check refuses a kernel that needs a service, which would wait for it for ever.
// If a use is missed, the hidden argument is null and the kernel faults.
func (n *needs) check(k *codeobject.Kernel) error {
	if slices.Max(k.ClusterSize[:]) > 1 {
		return &hal.UnsupportedError{Feature: "a launch in clusters of workgroups, which the kernel requires"}
	}
	for _, s := range services {
		if s == gridSync || s.arg == codeobject.HiddenHostcallBuffer && declares(k, s.arg) {
			continue
		}
		if n.uses(k, s) {
			return &hal.UnsupportedError{Feature: s.name + ", which the kernel uses"}
		}
	}
	return nil
}

// SyncsGrid reports whether a kernel is known to use a barrier across its grid, and so needs a cooperative launch.
func (c Checker) SyncsGrid(k *codeobject.Kernel) bool { return c.needs.uses(k, gridSync) }

func (n *needs) uses(k *codeobject.Kernel, s service) bool {
	return n.calls(k, s) || declares(k, s.arg) && n.declarationIsExact(k, s)
}

func (n *needs) calls(k *codeobject.Kernel, s service) bool {
	// A call through a pointer makes the stack dynamic, which version 4 need not record.
	indirect := k.DynamicStack || n.info.Version < 5
	u := n.users[s]
	return u.offsets[k.EntryOffset] || u.stored && indirect && declaresAll(k)
}

// declarationIsExact reports whether the service's hidden argument proves a use,
// which may have been inlined.
func (n *needs) declarationIsExact(k *codeobject.Kernel, s service) bool {
	old := n.info.Version < 5
	switch s.arg {
	case codeobject.HiddenDefaultQueue:
		return !old && !declaresAll(k)
	case codeobject.HiddenMultigridSyncArg:
		// Before LLVM 15 every kernel had it.
		return (!old || n.chip.NeedsLLVM15) && !declaresAll(k)
	default:
		return !declaresAll(k)
	}
}

// declaresAll reports whether the compiler could not tell what the kernel uses:
// at -O0, or with calls through pointers.
func declaresAll(k *codeobject.Kernel) bool {
	return declares(k, codeobject.HiddenMultigridSyncArg) &&
		(declares(k, codeobject.HiddenHostcallBuffer) || declares(k, codeobject.HiddenPrintfBuffer))
}

func declares(k *codeobject.Kernel, kind codeobject.ArgKind) bool {
	return slices.ContainsFunc(k.Args, func(arg codeobject.Arg) bool { return arg.Kind == kind })
}
