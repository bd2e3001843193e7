package cuda

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

const (
	libraryName = "libcuda.so.1"
	// leastVersion is the first that describes a loaded kernel's parameters.
	leastVersion version = 12040
	needDriver           = "NVIDIA's driver 550 or later (CUDA 12.4)"
)

// version is a version of CUDA, as 1000 × major + 10 × minor.
type version int32

func (v version) String() string { return fmt.Sprintf("CUDA %d.%d", v/1000, v%1000/10) }

// api is the CUDA driver API, initialised.
type api struct {
	path    string
	version version

	errorName, errorString ffi.Func

	deviceGetCount, deviceGet, deviceGetName, deviceGetUUID, deviceGetPCIBusID entry
	deviceGetAttribute, deviceTotalMem                                         entry

	primaryCtxRetain, ctxPushCurrent, ctxPopCurrent, ctxGetStreamPriorityRange entry
	threadExchangeStreamCaptureMode                                            entry

	memGetInfo, memAlloc, memFree, memHostAlloc, memFreeHost entry
	memHostRegister, memHostUnregister, pointerGetAttribute  entry

	memGetAllocationGranularity, memAddressReserve, memAddressFree entry
	memCreate, memRelease, memMap, memUnmap, memSetAccess          entry

	moduleLoadDataEx, moduleUnload, moduleGetFunction, moduleGetGlobal entry
	moduleGetFunctionCount, moduleEnumerateFunctions                   entry
	funcGetName, funcGetAttribute, funcSetAttribute, funcGetParamInfo  entry
	funcLoad, occupancy                                                entry

	streamCreateWithPriority, streamDestroy, streamWaitEvent, streamWriteValue64 entry
	streamQuery, launchKernel, launchCooperativeKernel, memcpyAsync              entry

	eventCreate, eventDestroy, eventRecord, eventQuery, eventSynchronize, eventElapsedTime entry

	graphCreate, graphDestroy, graphAddKernelNode, graphInstantiate entry
	graphLaunch, graphExecKernelNodeSetParams, graphExecDestroy     entry
	graphKernelNodeSetAttribute                                     entry
}

// entries lists the entry points by their symbols.
func (a *api) entries() map[string]*entry {
	return map[string]*entry{
		"cuDeviceGetCount":                  &a.deviceGetCount,
		"cuDeviceGet":                       &a.deviceGet,
		"cuDeviceGetName":                   &a.deviceGetName,
		"cuDeviceGetUuid_v2":                &a.deviceGetUUID,
		"cuDeviceGetPCIBusId":               &a.deviceGetPCIBusID,
		"cuDeviceGetAttribute":              &a.deviceGetAttribute,
		"cuDeviceTotalMem_v2":               &a.deviceTotalMem,
		"cuDevicePrimaryCtxRetain":          &a.primaryCtxRetain,
		"cuCtxPushCurrent_v2":               &a.ctxPushCurrent,
		"cuCtxPopCurrent_v2":                &a.ctxPopCurrent,
		"cuCtxGetStreamPriorityRange":       &a.ctxGetStreamPriorityRange,
		"cuThreadExchangeStreamCaptureMode": &a.threadExchangeStreamCaptureMode,
		"cuMemGetInfo_v2":                   &a.memGetInfo,
		"cuMemAlloc_v2":                     &a.memAlloc,
		"cuMemFree_v2":                      &a.memFree,
		"cuMemGetAllocationGranularity":     &a.memGetAllocationGranularity,
		"cuMemAddressReserve":               &a.memAddressReserve,
		"cuMemAddressFree":                  &a.memAddressFree,
		"cuMemCreate":                       &a.memCreate,
		"cuMemRelease":                      &a.memRelease,
		"cuMemMap":                          &a.memMap,
		"cuMemUnmap":                        &a.memUnmap,
		"cuMemSetAccess":                    &a.memSetAccess,
		"cuMemHostAlloc":                    &a.memHostAlloc,
		"cuMemFreeHost":                     &a.memFreeHost,
		"cuMemHostRegister_v2":              &a.memHostRegister,
		"cuMemHostUnregister":               &a.memHostUnregister,
		"cuPointerGetAttribute":             &a.pointerGetAttribute,
		"cuModuleLoadDataEx":                &a.moduleLoadDataEx,
		"cuModuleUnload":                    &a.moduleUnload,
		"cuModuleGetFunction":               &a.moduleGetFunction,
		"cuModuleGetGlobal_v2":              &a.moduleGetGlobal,
		"cuModuleGetFunctionCount":          &a.moduleGetFunctionCount,
		"cuModuleEnumerateFunctions":        &a.moduleEnumerateFunctions,
		"cuFuncLoad":                        &a.funcLoad,
		"cuFuncGetName":                     &a.funcGetName,
		"cuFuncGetAttribute":                &a.funcGetAttribute,
		"cuFuncSetAttribute":                &a.funcSetAttribute,
		"cuFuncGetParamInfo":                &a.funcGetParamInfo,
		"cuStreamCreateWithPriority":        &a.streamCreateWithPriority,
		"cuStreamDestroy_v2":                &a.streamDestroy,
		"cuStreamQuery":                     &a.streamQuery,
		"cuStreamWaitEvent":                 &a.streamWaitEvent,
		"cuStreamWriteValue64_v2":           &a.streamWriteValue64,
		"cuLaunchKernel":                    &a.launchKernel,
		"cuLaunchCooperativeKernel":         &a.launchCooperativeKernel,
		"cuMemcpyAsync":                     &a.memcpyAsync,
		"cuEventCreate":                     &a.eventCreate,
		"cuEventDestroy_v2":                 &a.eventDestroy,
		"cuEventRecord":                     &a.eventRecord,
		"cuEventQuery":                      &a.eventQuery,
		"cuEventSynchronize":                &a.eventSynchronize,
		"cuEventElapsedTime":                &a.eventElapsedTime,
		"cuGraphCreate":                     &a.graphCreate,
		"cuGraphDestroy":                    &a.graphDestroy,
		"cuGraphAddKernelNode_v2":           &a.graphAddKernelNode,
		"cuGraphKernelNodeSetAttribute":     &a.graphKernelNodeSetAttribute,
		"cuGraphInstantiateWithFlags":       &a.graphInstantiate,
		"cuGraphLaunch":                     &a.graphLaunch,
		"cuGraphExecKernelNodeSetParams_v2": &a.graphExecKernelNodeSetParams,
		"cuGraphExecDestroy":                &a.graphExecDestroy,

		"cuOccupancyMaxActiveBlocksPerMultiprocessor": &a.occupancy,
	}
}

// loadAPI loads the library on first use. CUDA cannot be initialised twice, so a
// failure is final too.
var loadAPI = sync.OnceValues(func() (*api, error) { return openAPI(libraryName) })

func openAPI(name string) (*api, error) {
	library, err := ffi.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%w: %w; it comes with %s", hal.ErrNoRuntime, err, needDriver)
	}
	a := &api{errorName: library.Func("cuGetErrorName"), errorString: library.Func("cuGetErrorString")}
	getVersion := entry{a, "cuDriverGetVersion", library.Func("cuDriverGetVersion")}
	initialize := entry{a, "cuInit", library.Func("cuInit")}
	if a.errorName == 0 || a.errorString == 0 || getVersion.address == 0 || initialize.address == 0 {
		return nil, fmt.Errorf("%w: %s is not the library of %s", hal.ErrNoRuntime, name, needDriver)
	}
	a.path, _ = initialize.address.Origin()
	if err := getVersion.call(ffi.Ref(&a.version)); err != nil {
		return nil, fmt.Errorf("%s: %w", a.path, err)
	}
	if a.version < leastVersion {
		return nil, fmt.Errorf("%w: %s is of %v; install %s", hal.ErrNoRuntime, a.path, a.version, needDriver)
	}
	if err := initialize.call(ffi.Int(0)); err != nil {
		return nil, fmt.Errorf("%s: %w", a.path, err)
	}
	entries := a.entries()
	for _, symbol := range slices.Sorted(maps.Keys(entries)) {
		e := entries[symbol]
		if *e = (entry{a, symbol, library.Func(symbol)}); e.address == 0 {
			return nil, fmt.Errorf("%w: %s lacks %s; install %s", hal.ErrNoRuntime, a.path, symbol, needDriver)
		}
	}
	return a, nil
}

// entry is a function of the API.
type entry struct {
	api     *api
	symbol  string
	address ffi.Func
}

func (e *entry) call(args ...ffi.Arg) error { return e.check(e.address.Call(args...)) }

func (e *entry) check(result uintptr) error {
	if status(result) == statusSuccess {
		return nil
	}
	return e.api.explain(e.symbol, status(result))
}

// frame makes calls without allocating, one at a time. It lives on the heap,
// where nothing moves.
type frame struct {
	ffi.Frame
	// captureMode holds the thread's own mode from [primary.enter] to [primary.leave].
	captureMode uint32
}

func (f *frame) call(e *entry, args ...uintptr) error {
	copy(f.Args[:], args)
	return e.check(f.Call(e.address))
}

// destroy calls e for each handle that is not null.
func destroy(e *entry, handles ...uintptr) (err error) {
	for _, handle := range handles {
		if handle != 0 {
			err = cmp.Or(err, e.call(ffi.Int(handle)))
		}
	}
	return err
}
