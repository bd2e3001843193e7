// Programgen compiles MLIR into IREE programs to embed, or to keep for tests.
// Equal inputs give equal bytes, wherever it runs.
//
// Usage:
//
//	programgen [-targets LIST] [-devices N] [-o FILE] SOURCE... [IREE-COMPILE FLAG...]
//
// LIST holds targets as KIND:CHIP, separated by commas: hip:gfx942, amdgpu:gfx1100,
// cuda:sm_60, and for any CPU of an architecture local:x86_64 or local:aarch64. One
// file holds the code of them all, but a program cannot tell two chips of hip or of
// cuda apart, and takes the first. One that has no kernels needs no targets.
// FILE is the output, where {name} stands for the source's path without .mlir.
//
// A chip that the compiler does not describe is written as gfx1030~gfx1100. It gets
// the description of the second, without the matrix instructions.
//
//	//go:generate go run ../internal/devtools/programgen -targets hip:gfx942,local:x86_64 add.mlir sub.mlir
//	//go:generate go run ../internal/devtools/programgen -targets cuda:sm_60 -o {name}.cuda.vmfb add.mlir --iree-opt-level=O3
//
// The compiler is the one that .ci/install puts in the tools folder.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const placeholder = "{name}"

// request is what the command line asks for.
type request struct {
	sources []string
	output  string
	targets []target
	devices int
	flags   []string
}

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "programgen:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	req, err := parse(args)
	if err != nil {
		return err
	}
	flags, err := deviceFlags(ctx, req.targets, req.devices)
	if err != nil {
		return err
	}
	for _, source := range req.sources {
		// The program keeps its source's name for its errors, so the name must have no folder.
		args := slices.Concat([]string{filepath.Base(source), "--iree-llvmcpu-debug-symbols=false"}, flags, req.flags)
		program, err := compile(ctx, filepath.Dir(source), "", args...)
		if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		path := strings.ReplaceAll(req.output, placeholder, strings.TrimSuffix(source, ".mlir"))
		if err := os.WriteFile(path, program, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func parse(args []string) (request, error) {
	var req request
	flags := flag.NewFlagSet("programgen", flag.ContinueOnError)
	flags.Func("targets", "comma-separated `list` of targets, such as hip:gfx942 or local:x86_64", func(list string) (err error) {
		req.targets, err = parseTargets(list)
		return err
	})
	flags.IntVar(&req.devices, "devices", 1, "the `number` of devices that the program uses")
	flags.StringVar(&req.output, "o", placeholder+".vmfb", "output `file`, in which "+placeholder+" stands for the source")
	if err := flags.Parse(args); err != nil {
		return req, err
	}
	req.sources = flags.Args()
	if i := slices.IndexFunc(req.sources, func(arg string) bool { return strings.HasPrefix(arg, "-") }); i >= 0 {
		req.sources, req.flags = req.sources[:i], req.sources[i:]
	}
	switch {
	case len(req.sources) == 0 || req.devices < 1:
		return req, errors.New("usage: programgen [-targets LIST] [-devices N] [-o FILE] SOURCE... [IREE-COMPILE FLAG...]")
	case len(req.sources) > 1 && !strings.Contains(req.output, placeholder):
		return req, fmt.Errorf("%d sources would share the file %s: put %s in its name", len(req.sources), req.output, placeholder)
	}
	return req, nil
}
