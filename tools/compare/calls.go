package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed product.mlir
var productSource []byte

// ireeDevices has IREE's device for each of our drivers.
var ireeDevices = map[string]string{"amdgpu": "hip", "vgpu": "hip", "cuda": "cuda", "local": "local-task"}

// call is a row of the table, with the flags that both sides take.
type call struct {
	name  string
	flags []string
}

// compareCalls takes the mean time of a call from both sides, as IREE gives no median.
func compareCalls(ctx context.Context, out io.Writer, b builder, o options) error {
	theirs, err := b.iree(ctx, o)
	if err != nil {
		return err
	}
	// It warms up as long as halctl does.
	theirs.command = append(theirs.command,
		fmt.Sprintf("--benchmark_min_time=%gs", o.time.Seconds()), fmt.Sprintf("--benchmark_min_warmup_time=%g", o.time.Seconds()/10))
	ours := &side{name: "gohal", command: []string{b.halctl, "run-module", "--json", "-d", b.uri, "--benchmark", "--time", o.time.String()}}
	calls, err := b.calls(ctx, o)
	if err != nil {
		return err
	}
	for range o.runs {
		for _, c := range calls {
			if err := theirs.timeIREE(ctx, c); err != nil {
				return err
			}
			if err := ours.timeHalctl(ctx, c); err != nil {
				return err
			}
		}
	}
	return writeTable(out, ours, theirs)
}

func (s *side) timeHalctl(ctx context.Context, c call) error {
	report, err := ask[struct {
		Mean float64 `json:"mean_ns"`
	}](ctx, s, c.flags)
	s.add(c.name, report.Mean)
	return err
}

func (s *side) timeIREE(ctx context.Context, c call) error {
	report, err := ask[struct {
		Benchmarks []struct {
			Mean float64 `json:"real_time"`
			Unit string  `json:"time_unit"`
		}
	}](ctx, s, c.flags)
	if err != nil {
		return err
	}
	if len(report.Benchmarks) != 1 || report.Benchmarks[0].Unit != "ns" {
		return fmt.Errorf("%s gave %v for %s, and not one time in ns", s.name, report.Benchmarks, c.name)
	}
	s.add(c.name, report.Benchmarks[0].Mean)
	return nil
}

// iree returns the side of iree-benchmark-module.
func (b builder) iree(ctx context.Context, o options) (*side, error) {
	device, known := ireeDevices[b.driver]
	if !known {
		return nil, fmt.Errorf("IREE has no device like %s", b.uri)
	}
	program, err := findIREE(o.iree)
	if err != nil {
		return nil, err
	}
	env, err := b.foreignEnv(ctx)
	return &side{name: "IREE", env: env, command: []string{program, "--device=" + device, "--benchmark_format=json", "--time_unit=ns"}}, err
}

// findIREE looks past the Python script that pip puts on PATH, so that a preloaded
// library starts only in the process that uses the device.
func findIREE(given string) (string, error) {
	const name = "iree-benchmark-module"
	if given != "" {
		return given, nil
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%w; give -iree, or pip install iree-base-runtime==3.14.0", err)
	}
	if native, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "../lib/python*/*-packages/iree/_runtime_libs", name)); native != nil {
		return native[0], nil
	}
	return path, nil
}

// calls compiles the programs that were not given compiled.
func (b builder) calls(ctx context.Context, o options) ([]call, error) {
	isONNX := filepath.Ext(o.minilm) == ".onnx"
	if o.weights != "" && (isONNX || o.minilm == "") {
		return nil, errors.New("-weights goes with a .vmfb for -minilm")
	}
	if o.product == "" {
		o.product = b.built("product.vmfb")
		if err := os.WriteFile(b.built("product.mlir"), productSource, 0o600); err != nil {
			return nil, err
		}
		if err := b.compileModel(ctx, b.built("product.mlir"), "-o", o.product); err != nil {
			return nil, err
		}
	}
	product := call{"product", []string{"--module=" + o.product, "--function=main", "--input=2x64xf32=1", "--input=64x32xf32=0.5"}}
	if o.minilm == "" {
		return []call{product}, nil
	}
	if source := o.minilm; isONNX {
		o.minilm, o.weights = b.built("minilm.vmfb"), b.built("minilm.irpa")
		if err := b.compileModel(ctx, source, "-o", o.minilm, "--weights", o.weights); err != nil {
			return nil, err
		}
	}
	// The inputs are the tokens, the mask and the tokens' types.
	input, tokens := "--input=1x13xi64=", "101 1996 4248 2829 4419 14523 2058 1996 13971 3899 2153 1012 102"
	if o.ledger {
		input, tokens = "--input=1x2xi64=", "101 102" // The virtual GPU takes seconds for each.
	}
	minilm := call{"minilm", []string{"--module=" + o.minilm, "--function=torch_jit", input + tokens, input + "1", input + "0"}}
	if o.weights != "" {
		minilm.flags = append(minilm.flags, "--parameters=model="+o.weights)
	}
	return []call{product, minilm}, nil
}

func (b builder) compileModel(ctx context.Context, args ...string) error {
	_, err := output(ctx, nil, append([]string{b.halctl, "compile", "-d", b.uri}, args...)...)
	return err
}
