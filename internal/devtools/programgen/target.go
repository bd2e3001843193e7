package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
)

// target is a kind of device, and one chip to compile for.
type target struct{ kind, chip string }

// chipFlags gives the flags that select a chip, for each kind of device.
var chipFlags = map[string]string{
	"hip":    "--iree-rocm-target=%s",
	"amdgpu": "--iree-rocm-target=%s",
	"cuda":   "--iree-cuda-target=%s",
	"local":  "--iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic --iree-llvmcpu-target-triple=%s-unknown-unknown-eabi-elf",
}

func parseTargets(list string) ([]target, error) {
	var targets []target
	for item := range strings.SplitSeq(list, ",") {
		kind, chip, _ := strings.Cut(item, ":")
		if chipFlags[kind] == "" || chip == "" {
			return nil, fmt.Errorf("%q is not hip, amdgpu, cuda or local with a colon and a chip", item)
		}
		targets = append(targets, target{kind, chip})
	}
	return targets, nil
}

// deviceFlags returns the flags for a number of devices, each of which may be any of the targets.
// The compiler's plain flags name only one chip, so these spell out its attributes.
func deviceFlags(ctx context.Context, targets []target, devices int) ([]string, error) {
	if len(targets) == 0 {
		return nil, nil
	}
	var kinds []string
	attributes := make(map[string][]string)
	for _, t := range targets {
		attribute, err := t.attribute(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s:%s: %w", t.kind, t.chip, err)
		}
		if attributes[t.kind] == nil {
			kinds = append(kinds, t.kind)
		}
		attributes[t.kind] = append(attributes[t.kind], attribute)
	}
	flags := make([]string, devices)
	for i := range flags {
		var ordinal string
		if devices > 1 {
			ordinal = fmt.Sprintf("{ordinal = %d : index}, ", i)
		}
		choices := make([]string, len(kinds))
		for j, kind := range kinds {
			choices[j] = fmt.Sprintf("#hal.device.target<%q, %s[%s]> : !hal.device", kind, ordinal, strings.Join(attributes[kind], ", "))
		}
		flags[i] = fmt.Sprintf("--iree-hal-target-device=__device_%d=%s", i, strings.Join(choices, ","))
	}
	if len(kinds) > 1 {
		// Linking several executables into one would keep the code of only one kind.
		flags = append(flags, "--iree-hal-link-executables=false")
	}
	return flags, nil
}

var (
	executableTarget   = regexp.MustCompile(`\[(#hal\.executable\.target<.*>)\]> : !hal\.device`)
	matrixInstructions = regexp.MustCompile(`mma = \[[^\]]*\], `)
)

// attribute returns the compiler's description of the target, which it adds to any module.
func (t target) attribute(ctx context.Context) (string, error) {
	if chip, model, ok := strings.Cut(t.chip, "~"); ok {
		attribute, err := target{t.kind, model}.attribute(ctx)
		return matrixInstructions.ReplaceAllString(strings.ReplaceAll(attribute, model, chip), ""), err
	}
	args := append(strings.Fields(fmt.Sprintf(chipFlags[t.kind], t.chip)),
		"--iree-hal-target-device="+t.kind, "--compile-to=preprocessing", "--mlir-print-local-scope", "-")
	module, err := compile(ctx, "", "module {}", args...)
	if err != nil {
		return "", err
	}
	match := executableTarget.FindSubmatch(module)
	if match == nil {
		return "", fmt.Errorf("the compiler names no executable target in:\n%s", module)
	}
	return string(match[1]), nil
}
