package rocr

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// entry is a function of the library. Its Func is zero if the library lacks it.
type entry struct {
	ffi.Func
	name     string
	describe ffi.Func // hsa_status_string
}

// api holds the functions that this package calls.
type api struct {
	start, shutDown, systemInfo, onSystemEvent                       entry
	agents, agentInfo, isas, isaInfo, pools, poolInfo, linkInfo      entry
	allocate, free, allowAccess, lock, unlock, pointerInfo, copy     entry
	importDMABuf, releaseDMABuf                                      entry
	createSignal, destroySignal, storeSignal, convertTicks           entry
	waitOne                                                          entry
	createQueue, stopQueue, destroyQueue, setPriority, setMask, time entry
	createReader, destroyReader                                      entry
	createModule, loadModule, freezeModule, destroyModule            entry
	findSymbol, symbolInfo                                           entry

	// Older releases lack these.
	exportDMABuf                                                      entry
	reserve, unreserve, createPages, releasePages, bind, unbind, open entry
}

// resolve finds the functions, or fails with the name of one that every ROCr has.
func resolve(lib ffi.Library) (*api, error) {
	describe := lib.Func("hsa_status_string")
	optional := func(name string) entry { return entry{lib.Func(name), name, describe} }
	var err error
	required := func(name string) entry {
		e := optional(name)
		if e.Func == 0 && err == nil {
			err = fmt.Errorf("it has no function %s, so it is not ROCr 5.2 or later", name)
		}
		return e
	}
	a := &api{
		start:         required("hsa_init"),
		shutDown:      required("hsa_shut_down"),
		systemInfo:    required("hsa_system_get_info"),
		onSystemEvent: required("hsa_amd_register_system_event_handler"),
		agents:        required("hsa_iterate_agents"),
		agentInfo:     required("hsa_agent_get_info"),
		isas:          required("hsa_agent_iterate_isas"),
		isaInfo:       required("hsa_isa_get_info_alt"),
		pools:         required("hsa_amd_agent_iterate_memory_pools"),
		poolInfo:      required("hsa_amd_memory_pool_get_info"),
		linkInfo:      required("hsa_amd_agent_memory_pool_get_info"),
		allocate:      required("hsa_amd_memory_pool_allocate"),
		free:          required("hsa_amd_memory_pool_free"),
		allowAccess:   required("hsa_amd_agents_allow_access"),
		lock:          required("hsa_amd_memory_lock_to_pool"),
		unlock:        required("hsa_amd_memory_unlock"),
		pointerInfo:   required("hsa_amd_pointer_info"),
		copy:          required("hsa_amd_memory_async_copy"),
		importDMABuf:  required("hsa_amd_interop_map_buffer"),
		releaseDMABuf: required("hsa_amd_interop_unmap_buffer"),
		createSignal:  required("hsa_amd_signal_create"),
		destroySignal: required("hsa_signal_destroy"),
		storeSignal:   required("hsa_signal_store_screlease"),
		waitOne:       required("hsa_signal_wait_scacquire"),
		convertTicks:  required("hsa_amd_profiling_convert_tick_to_system_domain"),
		createQueue:   required("hsa_queue_create"),
		stopQueue:     required("hsa_queue_inactivate"),
		destroyQueue:  required("hsa_queue_destroy"),
		setPriority:   required("hsa_amd_queue_set_priority"),
		setMask:       required("hsa_amd_queue_cu_set_mask"),
		time:          required("hsa_amd_profiling_set_profiler_enabled"),
		createReader:  required("hsa_code_object_reader_create_from_memory"),
		destroyReader: required("hsa_code_object_reader_destroy"),
		createModule:  required("hsa_executable_create_alt"),
		loadModule:    required("hsa_executable_load_agent_code_object"),
		freezeModule:  required("hsa_executable_freeze"),
		destroyModule: required("hsa_executable_destroy"),
		findSymbol:    required("hsa_executable_get_symbol_by_name"),
		symbolInfo:    required("hsa_executable_symbol_get_info"),

		exportDMABuf: optional("hsa_amd_portable_export_dmabuf"),
		reserve:      optional("hsa_amd_vmem_address_reserve"),
		unreserve:    optional("hsa_amd_vmem_address_free"),
		createPages:  optional("hsa_amd_vmem_handle_create"),
		releasePages: optional("hsa_amd_vmem_handle_release"),
		bind:         optional("hsa_amd_vmem_map"),
		unbind:       optional("hsa_amd_vmem_unmap"),
		open:         optional("hsa_amd_vmem_set_access"),
	}
	return a, err
}

// do calls a function that returns a status. A failure is a [*callError].
func (e entry) do(args ...ffi.Arg) error {
	if s := status(e.Call(args...)); s != statusSuccess {
		return &callError{function: e.name, status: s, text: e.explain(s)}
	}
	return nil
}

// explain returns the library's account of a status.
func (e entry) explain(s status) string {
	var text uintptr
	if status(e.describe.Call(ffi.Int(s), ffi.Ref(&text))) != statusSuccess {
		return fmt.Sprintf("status %#x", uint32(s))
	}
	return ffi.GoString(text)
}

// get calls a function whose last argument receives its result.
func get[T any](e entry, args ...ffi.Arg) (T, error) {
	var result T
	err := e.do(append(args, ffi.Ref(&result))...)
	return result, err
}

// callError is the failure of one call.
type callError struct {
	function string
	status   status
	text     string
}

func (e *callError) Error() string { return e.function + ": " + e.text }

// Unwrap returns the sentinel that the status stands for, if there is one.
func (e *callError) Unwrap() error {
	switch e.status {
	case statusOutOfResources:
		return hal.ErrOutOfMemory
	case statusInvalidArgument:
		return hal.ErrInvalidArgument
	case statusIncompatible, statusInvalidISA, statusInvalidISAName, statusInvalidCodeObject, statusVariableUndefined:
		return hal.ErrIncompatible
	case statusInvalidSymbolName:
		return hal.ErrNotFound
	default:
		return nil
	}
}

// is reports whether err is the failure of a call with status s.
func (s status) is(err error) bool {
	failure, ok := errors.AsType[*callError](err)
	return ok && failure.status == s
}
