package program

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/vm"
	"github.com/gohal/gohal/program/internal/halmodule"
	"github.com/gohal/gohal/program/internal/hostcode"
)

// Device is a device that a program runs on.
type Device struct {
	// Name is the program's own, such as "__device_0".
	Name string `json:"name"`
	// GPU is the index of the GPU that it takes.
	GPU int `json:"gpu"`
	// Targets holds what the device may be. Any one will do.
	Targets []Target `json:"targets"`
}

// Target is a kind of device, and code that a program has for it.
type Target struct {
	// Kind is IREE's: "hip", "amdgpu", "cuda" or "local", or one that gohal does not run.
	Kind string `json:"kind"`
	// Format is that of the executables, such as "rocm-hsaco-fb".
	Format string `json:"format"`
	// Chip is the processor, such as "gfx942", "sm_80" or "znver4", if the file says.
	Chip string `json:"chip"`
}

// A file states its devices in one place only: the errors of its initializer, which
// quote the attributes that it was compiled with.
var (
	deviceNotFound  = regexp.MustCompile("^HAL device `([^`]*)` not found or unavailable: ")
	targetAttribute = regexp.MustCompile(`(#hal\.device\.target<|#hal\.executable\.target<"[^"]*", |\b(?:arch|cpu|cpu_features|ordinal) = )"?([^" ]*)`)
)

// deviceNeeds is a [Device], with the features that each of its targets assumes of a CPU.
type deviceNeeds struct {
	Device
	cpuFeatures map[Target]string
}

func (m *module) needs() (all []deviceNeeds) {
	seen := make(map[string]bool)
	for _, message := range m.FailureMessages() {
		if name := deviceNotFound.FindStringSubmatch(message); name != nil && !seen[name[1]] {
			all, seen[name[1]] = append(all, parseNeeds(name[1], message)), true
		}
	}
	return all
}

func parseNeeds(name, message string) deviceNeeds {
	d := deviceNeeds{Device: Device{Name: name, Targets: []Target{}}, cpuFeatures: make(map[Target]string)}
	kind, target := "", new(Target)
	for _, match := range targetAttribute.FindAllStringSubmatch(message, -1) {
		switch key, value := match[1], match[2]; key {
		case "#hal.device.target<":
			kind = value
		case "ordinal = ":
			d.GPU, _ = strconv.Atoi(value)
		case "arch = ", "cpu = ":
			target.Chip = value
		case "cpu_features = ":
			d.cpuFeatures[*target] = value
		default:
			d.Targets = append(d.Targets, Target{Kind: kind, Format: value})
			target = &d.Targets[len(d.Targets)-1]
		}
	}
	return d
}

func (m *module) devices() []Device {
	devices := []Device{}
	for _, d := range m.needs() {
		devices = append(devices, d.Device)
	}
	return devices
}

// rdna2Chips are those that IREE 3.14 can compile for, but no longer knows by name.
var rdna2Chips = []string{"gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"}

// rdna2Device describes one of them to the compiler. It is IREE's own description of RDNA 3, without WMMA.
const rdna2Device = `#hal.device.target<"hip", [#hal.executable.target<"rocm", "rocm-hsaco-fb", {abi = "hip", ukernels = "none", ` +
	`iree_codegen.target_info = #iree_gpu.target<arch = %q, features = "", wgp = <` +
	`compute = fp64|fp32|fp16|int64|int32|int16|int8, storage = b64|b32|b16|b8, subgroup = shuffle|arithmetic, dot = dp4xi8toi32, ` +
	`subgroup_size_choices = [32, 64], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, ` +
	`max_workgroup_memory_bytes = 65536, max_workgroup_counts = [2147483647, 2147483647, 2147483647]>>}>]>`

// CompileFlags returns the flags with which iree-compile makes a program for the
// first GPU of a device. Those for the CPU use all features of this machine's.
func CompileFlags(dev *device.Device) ([]string, error) {
	if dev == nil {
		return nil, fmt.Errorf("compile flags: %w: the device is nil", hal.ErrInvalidArgument)
	}
	if dev.Accepts(hal.FormatHSACO) {
		chip, _, _ := strings.Cut(dev.Info().GPUs[0].Target, ":")
		if slices.ContainsFunc(rdna2Chips, dev.Accepts) {
			return []string{"--iree-hal-target-device=" + fmt.Sprintf(rdna2Device, chip)}, nil
		}
		return []string{"--iree-hal-target-device=hip", "--iree-rocm-target=" + chip}, nil
	}
	// IREE knows only some of NVIDIA's chips, and PTX runs on later ones too.
	for _, chip := range []string{"sm_80", "sm_75", "sm_70", "sm_60"} {
		if dev.Accepts(chip) {
			return []string{"--iree-hal-target-device=cuda", "--iree-cuda-target=" + chip}, nil
		}
	}
	if dev.Accepts(hal.FormatGo) {
		return []string{"--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=host"}, nil
	}
	if err := dev.Err(); err != nil {
		return nil, fmt.Errorf("compile flags: %w", err)
	}
	return nil, &hal.UnsupportedError{Feature: "compiling a program for " + dev.Info().ID}
}

// recompile says how to get a file for a device.
func recompile(dev *device.Device) string {
	flags, err := CompileFlags(dev)
	if err != nil {
		return "IREE has no target for it"
	}
	if strings.Contains(flags[0], " ") { // It is too long for a message, and a shell would split it.
		return "compile it with halctl compile, or with the flags of program.CompileFlags"
	}
	return "compile it with " + strings.Join(flags, " ")
}

// checkCPUFeatures refuses code that would end the process with an illegal instruction.
func checkCPUFeatures(dev *device.Device, m *module) error {
	loader := hostcode.Registered()
	if loader == nil || !dev.Accepts(hal.FormatGo) {
		return nil
	}
	for _, d := range m.needs() {
		// The program takes the first code of the right format, whatever that assumes.
		i := slices.IndexFunc(d.Targets, func(t Target) bool { return t.Format == loader.Format() })
		if i < 0 {
			continue
		}
		if missing := missingFeatures(loader, d.cpuFeatures[d.Targets[i]]); len(missing) > 0 {
			return fmt.Errorf("%s: %w: it is for a CPU with %s, which this one lacks; %s",
				m.source, hal.ErrIncompatible, strings.Join(missing, ", "), recompile(dev))
		}
	}
	return nil
}

// missingFeatures takes a list such as "+avx2,-sgx", in which later entries override earlier ones.
func missingFeatures(loader hostcode.Loader, list string) []string {
	missing := make(map[string]bool)
	for feature := range strings.SplitSeq(list, ",") {
		name := strings.TrimLeft(feature, "+-")
		if has, known := loader.Feature(name); known && !has && !strings.HasPrefix(feature, "-") {
			missing[name] = true
		} else {
			delete(missing, name)
		}
	}
	return slices.Sorted(maps.Keys(missing))
}

// explainRefusal says what to do, if linking failed because the program does not suit the device.
func (p *Program) explainRefusal(dev *device.Device, err error) error {
	if refused, ok := errors.AsType[*halmodule.ExecutableError](err); ok && errors.Is(refused, hal.ErrIncompatible) {
		return fmt.Errorf("%w. For this device, %s", refused, recompile(dev))
	}
	failure, ok := errors.AsType[*vm.Failure](err)
	if !ok || !strings.HasPrefix(failure.Message, "HAL device `") {
		return err
	}
	for _, m := range p.modules {
		if slices.Contains(m.FailureMessages(), failure.Message) {
			return fmt.Errorf("%s: %w: %s", m.source, hal.ErrIncompatible, mismatch(dev, m.devices(), p.host.Devices()))
		}
	}
	return err
}

// mismatch says why a program found no device.
func mismatch(dev *device.Device, needed []Device, available int) string {
	var targets []string
	gpus, hasHostCode := 1, false
	for _, d := range needed {
		gpus = max(gpus, d.GPU+1)
		for _, t := range d.Targets {
			targets = append(targets, fmt.Sprintf("%s (%s)", t.Kind, strings.TrimSpace(t.Chip+" "+t.Format)))
			hasHostCode = hasHostCode || strings.HasPrefix(t.Format, "embedded-elf-")
		}
	}
	slices.Sort(targets)
	switch {
	case gpus > available:
		return fmt.Sprintf("it is for %d GPUs, and the device has %d; open a device of %d, or %s", gpus, available, gpus, recompile(dev))
	case hasHostCode && dev.Accepts(hal.FormatGo) && hostcode.Registered() == nil:
		return `its CPU code needs import _ "github.com/gohal/gohal/program/cpu", and Linux on x86-64 or arm64`
	}
	return fmt.Sprintf("it is for %s, and the device is %v; %s", strings.Join(slices.Compact(targets), " or "), dev, recompile(dev))
}
