// Kernelgen compiles one OpenCL or HIP source into files to embed.
//
// Usage:
//
//	kernelgen -targets LIST -o FILE [-bundle [-compress=false]] SOURCE [CLANG FLAG...]
//
// LIST holds AMDGPU target ids and NVIDIA architectures, separated by commas, or
// is "all" for every AMD chip that the amdgpu driver supports.
// Each gives a bare code object or PTX in FILE, where {target} stands for the
// target. With -bundle, FILE is one offload bundle of them all, compressed by default.
//
//	//go:generate go run ../../internal/devtools/kernelgen -targets gfx90a,gfx942 -o fill.{target}.hsaco fill.cl
//	//go:generate go run ../../internal/devtools/kernelgen -targets gfx90a,gfx942 -bundle -o fill.hipfb fill.cl
//	//go:generate go run ../../internal/devtools/kernelgen -targets sm_70 -o fill.ptx fill.cl
//
// No device library is linked. OpenCL source has get_local_id, get_group_id,
// get_global_id, get_local_size, get_num_groups, get_global_size and barrier on
// every target, beside clang's own built-ins such as __sync_fetch_and_add.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gohal/gohal/internal/devtools/clang"
)

const placeholder = "{target}"

// request is what the command line asks for.
type request struct {
	source   string
	output   string
	targets  []string
	bundle   bool
	compress bool
	flags    []string
}

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "kernelgen:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	req, err := parse(args)
	if err != nil {
		return err
	}
	objects, err := req.compile(ctx)
	if err != nil {
		return err
	}
	if req.bundle {
		bundle, err := clang.Bundle(ctx, objects, req.compress)
		if err != nil {
			return err
		}
		return write(req.output, bundle)
	}
	for _, object := range objects {
		// A module's file names may hold no colon.
		name := strings.ReplaceAll(object.Target, ":", "_")
		if err := write(strings.ReplaceAll(req.output, placeholder, name), object.Code); err != nil {
			return err
		}
	}
	return nil
}

func parse(args []string) (request, error) {
	var req request
	flags := flag.NewFlagSet("kernelgen", flag.ContinueOnError)
	targets := flags.String("targets", "", "comma-separated `list` of targets, such as gfx942,gfx90a:xnack- or sm_70")
	flags.StringVar(&req.output, "o", "", "output `file`, in which "+placeholder+" stands for the target")
	flags.BoolVar(&req.bundle, "bundle", false, "write one offload bundle")
	flags.BoolVar(&req.compress, "compress", true, "compress the bundle")
	if err := flags.Parse(args); err != nil {
		return req, err
	}
	if *targets == "" || req.output == "" || flags.NArg() == 0 {
		return req, errors.New("usage: kernelgen -targets LIST -o FILE [-bundle [-compress=false]] SOURCE [CLANG FLAG...]")
	}
	req.source, req.flags, req.targets = flags.Arg(0), flags.Args()[1:], strings.Split(*targets, ",")
	if *targets == "all" {
		req.targets = clang.AllTargets()
	}
	switch {
	case req.bundle && strings.Contains(*targets, "sm_"):
		return req, errors.New("a bundle holds AMDGPU targets only: write PTX to a file of its own")
	case !req.bundle && len(req.targets) > 1 && !strings.Contains(req.output, placeholder):
		return req, fmt.Errorf("%d targets would share the file %s: put %s in its name, or use -bundle",
			len(req.targets), req.output, placeholder)
	}
	return req, nil
}

func (r request) compile(ctx context.Context) ([]clang.Object, error) {
	source, err := os.ReadFile(r.source)
	if err != nil {
		return nil, err
	}
	job := clang.Job{
		// The line marker gives the compiler's messages the file's name.
		Source: fmt.Sprintf("#line 1 %q\n%s", filepath.Base(r.source), source),
		Flags:  append([]string{"-Wall", "-Werror", "-I", filepath.Dir(r.source)}, r.flags...),
	}
	if filepath.Ext(r.source) == ".hip" {
		job.Language = clang.HIP
	}
	objects := make([]clang.Object, len(r.targets))
	for i, target := range r.targets {
		job.Target = target
		code, err := job.Compile(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.source, err)
		}
		objects[i] = clang.Object{Target: target, Code: code}
	}
	return objects, nil
}

func write(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
