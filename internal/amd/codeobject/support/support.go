// Package support says which kernels the amdgpu driver can launch, from their
// code alone. The driver refuses by it, and an inspection foretells by it.
// Whether the code suits a given device and runtime is left to the driver.
package support

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
)

const (
	// MaxScratchBytes is the most that the hardware addresses for one work-item.
	MaxScratchBytes = 128<<10 - 16
	// MaxArgumentAlign and maxHiddenBytes keep the largest command list within a queue's ring.
	MaxArgumentAlign = 256
	maxHiddenBytes   = 512

	pointerBytes = 8
)

// LaunchArgs are the hidden arguments that describe a launch, in the order in
// which the driver lists their values.
var LaunchArgs = []codeobject.ArgKind{
	codeobject.HiddenBlockCountX, codeobject.HiddenBlockCountY, codeobject.HiddenBlockCountZ,
	codeobject.HiddenGroupSizeX, codeobject.HiddenGroupSizeY, codeobject.HiddenGroupSizeZ,
	codeobject.HiddenGlobalOffsetX, codeobject.HiddenGlobalOffsetY, codeobject.HiddenGlobalOffsetZ,
	codeobject.HiddenGridDims, codeobject.HiddenDynamicLDSSize,
}

// ParamKinds has the arguments that a caller can pass.
var ParamKinds = map[codeobject.ArgKind]hal.ParamKind{
	codeobject.ArgByValue:              hal.ParamValue,
	codeobject.ArgGlobalBuffer:         hal.ParamBuffer,
	codeobject.ArgDynamicSharedPointer: hal.ParamShared,
	codeobject.ArgUntyped:              hal.ParamUntyped,
}

// leftZero holds the hidden arguments that need no value: all workgroups are
// whole, and a service that is really used is refused.
var leftZero = []codeobject.ArgKind{
	codeobject.HiddenNone, codeobject.HiddenRemainderX, codeobject.HiddenRemainderY, codeobject.HiddenRemainderZ,
	codeobject.HiddenMultigridSyncArg, codeobject.HiddenDefaultQueue, codeobject.HiddenCompletionAction,
}

// pointerArgs holds the hidden arguments that point to memory of the driver's.
var pointerArgs = []codeobject.ArgKind{
	codeobject.HiddenQueuePtr, codeobject.HiddenPrintfBuffer, codeobject.HiddenHostcallBuffer, codeobject.HiddenHeapV1,
}

// Checker checks the kernels of one code object. It keeps none of the code.
type Checker struct {
	needs *needs
	host  *hostUse
}

// CheckObject returns why no kernel of a code object can run, or else a checker for each.
func CheckObject(object *codeobject.Object) (Checker, error) {
	if object.Target.Processor.Chip().TooOld {
		return Checker{}, &hal.UnsupportedError{Feature: fmt.Sprintf("the chip %s, which is too old", object.Target.Processor)}
	}
	if err := object.CheckLinked(); err != nil {
		return Checker{}, err
	}
	for i := range object.Kernels {
		if k := &object.Kernels[i]; k.Kind != codeobject.KernelNormal {
			if err := checkABI(k, nil); err != nil {
				return Checker{}, fmt.Errorf("the %s kernel %s: %w", k.Kind, k.Name, err)
			}
		}
	}
	functions, err := object.Functions()
	if err != nil {
		return Checker{}, err
	}
	return Checker{findNeeds(object, functions), findHostUse(object, functions)}, nil
}

// Check returns why a kernel cannot be launched, or nil. Export is set if it is IREE's.
func (c Checker) Check(k *codeobject.Kernel, export *container.Export) error {
	if k.Kind != codeobject.KernelNormal { // The driver runs it, and CheckObject has passed it.
		return nil
	}
	return cmp.Or(c.needs.check(k), c.host.check(k), checkABI(k, export))
}

func checkABI(k *codeobject.Kernel, export *container.Export) error {
	for i := range k.Args {
		if arg := &k.Args[i]; !provided(arg) {
			return &hal.UnsupportedError{Feature: fmt.Sprintf("the argument %q of kind %s", cmp.Or(arg.Name, arg.TypeName), arg.Kind)}
		}
	}
	explicit := k.ExplicitSize()
	if export != nil {
		explicit = export.ArgumentSize()
	}
	switch all := max(k.KernargSize, explicit); {
	case explicit > hal.MaxArgumentBytes || all-explicit > maxHiddenBytes || k.KernargAlign > MaxArgumentAlign:
		return fmt.Errorf("%w: its arguments take %d bytes, aligned to %d; the limits are %d, and %d of hidden ones, aligned to %d",
			hal.ErrOutOfRange, all, k.KernargAlign, hal.MaxArgumentBytes, maxHiddenBytes, MaxArgumentAlign)
	case k.PrivateSegmentSize > MaxScratchBytes:
		return fmt.Errorf("%w: each work-item needs %d bytes of scratch, and the limit is %d", hal.ErrOutOfRange, k.PrivateSegmentSize, MaxScratchBytes)
	}
	return nil
}

func provided(arg *codeobject.Arg) bool {
	_, explicit := ParamKinds[arg.Kind]
	return explicit || slices.Contains(LaunchArgs, arg.Kind) || slices.Contains(leftZero, arg.Kind) ||
		slices.Contains(pointerArgs, arg.Kind) && arg.Size == pointerBytes
}
