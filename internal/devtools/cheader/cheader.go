// Package cheader compares Go's copies of C structs and constants with the real headers.
//
// A mirror file is C++ that includes the headers and pairs Go names with C's:
//
//	#include <linux/kfd_ioctl.h>
//	MIRROR {
//	  VALUE(MemVRAM, KFD_IOC_ALLOC_MEM_FLAGS_VRAM)
//	  STRUCT(FreeMemoryArgs, kfd_ioctl_free_memory_of_gpu_args, FIELD(Handle, handle))
//	  OURS(DevicePath)
//	}
//
// include/mirror.h has all the statements. The Go side is read from source, so names need not be
// exported. This package's test checks each testdata/PATH.cc against the module's package PATH,
// and wants such a file for every package that uses structs.HostLayout.
package cheader

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gohal/gohal/internal/devtools/clang"
)

//go:embed include/mirror.h
var prelude []byte

// ours is the fact of a name that mirrors nothing.
const ours = "ours"

// A claim is what a mirror file says of one Go name under one set of headers.
type claim struct{ name, fact, headers string }

// Compare checks the Go package in dir against a mirror file, once for each list of include
// folders, and returns all differences.
//
// It also reports names that were never compared: every struct with a structs.HostLayout, every
// named field of a compared struct, and every constant in a file with such a struct or with a
// compared constant.
func Compare(ctx context.Context, dir, mirror string, includes ...[]string) error {
	names, err := declarations(dir)
	if err != nil {
		return err
	}
	var claims []claim
	for _, folders := range includes {
		more, err := evaluate(ctx, mirror, folders)
		if err != nil {
			return err
		}
		claims = append(claims, more...)
	}
	var problems []error
	for _, c := range claims {
		d, ok := names[c.name]
		if !ok {
			problems = append(problems, fmt.Errorf("%s: %s does not declare it", c.name, dir))
		} else if !agree(d.fact, c.fact) {
			problems = append(problems, fmt.Errorf("%s: %s in Go, but %s in C (with %s)", c.name, d.fact, c.fact, c.headers))
		}
	}
	for _, name := range uncompared(names, claims) {
		problems = append(problems, fmt.Errorf("%s of %s is not compared: add it to %s", name, names[name].file, mirror))
	}
	return errors.Join(problems...)
}

func agree(inGo, inC string) bool {
	var size, limit int
	if _, err := fmt.Sscanf(inGo+" "+inC, "%d bytes at most %d bytes", &size, &limit); err == nil {
		return size <= limit
	}
	return inC == ours || inC == inGo
}

func uncompared(names map[string]declaration, claims []claim) []string {
	facts, mirrorFiles := map[string]string{}, map[string]bool{}
	for _, c := range claims {
		facts[c.name] = c.fact
	}
	compared := func(name string) bool { return facts[name] != "" && facts[name] != ours }
	for name, d := range names {
		if compared(name) || d.hostLayout && facts[name] != ours {
			mirrorFiles[d.file] = true
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool {
		d := names[name]
		owner, _, isField := strings.Cut(name, ".")
		due := d.hostLayout || isField && compared(owner) || d.constant && mirrorFiles[d.file]
		return !due || facts[name] != ""
	})
}

// evaluate compiles and runs a mirror file.
func evaluate(ctx context.Context, mirror string, includes []string) ([]claim, error) {
	scratch, err := os.MkdirTemp("", "cheader")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	header, program := filepath.Join(scratch, "mirror.h"), filepath.Join(scratch, "mirror")
	if err := os.WriteFile(header, prelude, 0o600); err != nil {
		return nil, err
	}
	args := []string{"-xc++", "-w", "-include", header, "-o", program, mirror}
	for _, folder := range includes {
		args = append(args, "-I", folder)
	}
	if out, err := exec.CommandContext(ctx, clang.Compiler, args...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling %s with %v: %w\n%s", mirror, includes, err, out)
	}
	out, err := exec.CommandContext(ctx, program).Output()
	if err != nil {
		return nil, fmt.Errorf("running %s: %w", mirror, err)
	}
	var claims []claim
	for line := range strings.Lines(string(out)) {
		name, fact, _ := strings.Cut(strings.TrimSpace(line), " ")
		claims = append(claims, claim{name, fact, strings.Join(includes, " ")})
	}
	return claims, nil
}
