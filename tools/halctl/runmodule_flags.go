package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/flagfile"
	"github.com/gohal/gohal/tools/halctl/internal/modulearg"
)

// moduleFlags is what the command line of run-module asks for.
type moduleFlags struct {
	modules, parameters       []string
	function                  string
	inputs, outputs, expected []string
	thresholds                thresholdFlags
	maxPrinted                int
	benchmark                 bool
	time, timeout             time.Duration
	trace                     trace
	meter                     meter
	// fileDevices are the values of --device in the last flag file that has any.
	fileDevices []string
}

// runtimeFlags steer or examine IREE's own runtime, and change no result. They are accepted, with a warning.
var runtimeFlags = strings.Fields(`
	module_mode parameter_mode executable_plugin instrument_file trace_execution print_statistics print_device_statistics agents_md
	benchmark_min_time benchmark_min_warmup_time benchmark_repetitions benchmark_format benchmark_time_unit time_unit

	device_allocator device_lead_allocator device_capture_file device_capture_label device_capture_tool
	device_replay_file_policy device_replay_file_validation device_replay_output
	device_profiling_counter device_profiling_flush_interval_ms device_profiling_mode device_profiling_output
	device_profiling_filter_command_buffer device_profiling_filter_command_index device_profiling_filter_function
	device_profiling_filter_physical_device device_profiling_filter_queue

	task_abort_on_failure task_worker_local_memory task_worker_spin_us task_worker_stack_size
	task_topology_cpu_ids task_topology_distribution task_topology_favor task_topology_group_count task_topology_max_group_count
	task_topology_mode task_topology_nodes task_topology_performance_level task_topology_snapshot

	hip_allow_inline_execution hip_async_allocations hip_async_caching hip_default_index hip_dylib_path hip_tracing hip_use_streams
	cuda_allow_inline_execution cuda_async_allocations cuda_default_index cuda_default_index_from_mpi cuda_tracing cuda_use_streams

	vulkan_buffer_device_addresses vulkan_cached_bda_replay_instances vulkan_cached_bda_replay_publication_bytes vulkan_debug_utils
	vulkan_debug_verbosity vulkan_dedicated_compute_queue vulkan_dispatch_abi vulkan_libvulkan_search_path
	vulkan_retained_cached_bda_replay_instances vulkan_robust_buffer_access vulkan_sparse_binding vulkan_sparse_residency
	vulkan_tracing vulkan_validation_layers`)

func (f *moduleFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.modules, "module", nil, "a .vmfb `FILE`, or - for standard input; several are linked in order, and the last is the main one")
	flags.StringVar(&f.function, "function", "", "the function's `NAME` (default the only one)")
	flags.StringArrayVar(&f.parameters, "parameters", nil, "weights, as `[SCOPE=]FILE`: an .irpa or safetensors; may be repeated")
	flags.StringArrayVar(&f.inputs, "input", nil, "the next argument's `VALUE`")
	flags.StringArrayVar(&f.outputs, "output", nil, "the next result's `PLACE`: @FILE, +FILE to append, - to print, or empty to drop it")
	flags.StringArrayVar(&f.expected, "expected_output", nil, "the `VALUE` that the next result must have, or (ignored)")
	flags.IntVar(&f.maxPrinted, "output_max_element_count", 1024, "print at most `N` elements of a tensor")
	flags.Func("flagfile", "read more flags from `FILE`, one on each line", func(path string) error { return f.include(cmd, path) })
	flags.BoolVar(&f.benchmark, "benchmark", false, "after the first call, call again and again, and print the time of one")
	flags.DurationVar(&f.time, "time", time.Second, "how long --benchmark measures")
	flags.DurationVar(&f.timeout, "timeout", 0, "fail if the load or a call takes longer than this, such as 10s (default no limit)")
	f.thresholds.register(cmd)
	f.trace.register(cmd)
	f.meter.register(cmd, "the call, or with --benchmark of one more call after it")
	for _, name := range runtimeFlags {
		flags.String(name, "", "")
		ignored := flags.Lookup(name)
		ignored.Hidden, ignored.NoOptDefVal = true, "true"
	}
	completeFlag(cmd, "module", cobra.FixedCompletions([]cobra.Completion{"vmfb"}, cobra.ShellCompDirectiveFilterFileExt))
	completeFlag(cmd, "function", f.completeFunction)
}

// include sets the flags of a file, as if they stood in its place.
func (f *moduleFlags) include(cmd *cobra.Command, path string) error {
	lines, err := flagfile.Read(path)
	if err != nil {
		return err
	}
	var devices []string
	for _, line := range lines {
		switch flag := cmd.Flags().Lookup(line.Name); {
		case flag == nil:
			return fmt.Errorf("%s: unknown flag %.40q", line.Place, "--"+line.Name)
		case line.Name == "device":
			devices = append(devices, line.Value)
		default:
			if err := cmd.Flags().Set(line.Name, cmp.Or(line.Value, flag.NoOptDefVal)); err != nil {
				return fmt.Errorf("%s: %w", line.Place, err)
			}
		}
	}
	if devices != nil {
		f.fileDevices = devices
	}
	return nil
}

func (f *moduleFlags) check(cmd *cobra.Command) error {
	switch {
	case len(f.modules) == 0:
		return errors.New("--module is needed: a .vmfb file, such as 'halctl compile' writes")
	case f.timeout < 0, f.time < 0, f.maxPrinted < 0:
		return errors.New("--timeout, --time and --output_max_element_count cannot be negative")
	case cmd.Flags().Changed("time") && !f.benchmark:
		return errors.New("--time needs --benchmark")
	}
	return nil
}

// ignoredFlags returns the runtime's flags that were given.
func ignoredFlags(cmd *cobra.Command) (names []string) {
	for _, name := range runtimeFlags {
		if cmd.Flags().Changed(name) {
			names = append(names, "--"+name)
		}
	}
	return names
}

// fromIREE returns our URI for one of IREE's, and any other as it is.
func fromIREE(uri string) string {
	name, gpu, _ := strings.Cut(uri, "://")
	switch name {
	case "local-task", "local-sync":
		return "local"
	case "hip":
		return strings.TrimSuffix("amdgpu://"+gpu, "://")
	}
	return uri
}

// joinDevices returns one URI for the devices of a flag file, which IREE lists one by one.
func joinDevices(uris []string) (string, error) {
	var drivers, gpus []string
	for _, uri := range uris {
		name, gpu, _ := strings.Cut(fromIREE(uri), "://")
		drivers, gpus = append(drivers, name), append(gpus, cmp.Or(gpu, "0"))
	}
	switch {
	case len(slices.Compact(drivers)) > 1:
		return "", fmt.Errorf("the flag file's devices %s are of several drivers; choose one device with -d", strings.Join(uris, ", "))
	case len(uris) == 1, drivers[0] == "local":
		return fromIREE(uris[0]), nil
	}
	return drivers[0] + "://" + strings.Join(gpus, ","), nil
}

// thresholdFlags say how near a result must be to the expected one.
type thresholdFlags struct {
	absolute map[hal.ElementType]*boundFlag
	relative boundFlag
	exact    bool
}

func (f *thresholdFlags) register(cmd *cobra.Command) {
	f.absolute = map[hal.ElementType]*boundFlag{
		hal.Float16: {value: 1e-3}, hal.BFloat16: {value: 1e-2}, hal.Float32: {value: 1e-4}, hal.Float64: {value: 1e-4},
	}
	for t, bound := range f.absolute {
		cmd.Flags().Var(bound, fmt.Sprintf("expected_%v_threshold", t), fmt.Sprint("the absolute tolerance for ", t))
	}
	f.relative.value = 1e-5
	cmd.Flags().Var(&f.relative, "expected_rtol", "the relative tolerance for those four types")
	modes := []cobra.Completion{"approximate", "exact"}
	cmd.Flags().Func("equality_mode", "the `MODE` of comparing: approximate, or exact for the same bits (default approximate)", func(mode string) error {
		if f.exact = mode == "exact"; !slices.Contains(modes, mode) {
			return errors.New("it takes approximate or exact")
		}
		return nil
	})
	completeFlag(cmd, "equality_mode", cobra.FixedCompletions(modes, cobra.ShellCompDirectiveNoFileComp))
}

func (f *thresholdFlags) thresholds() modulearg.Thresholds {
	if f.exact {
		return nil
	}
	thresholds := make(modulearg.Thresholds)
	for t, bound := range f.absolute {
		thresholds.Set(t, bound.value, f.relative.value)
	}
	return thresholds
}
