// Package clang compiles GPU kernels with clang, for go generate and for tests.
// Equal inputs give equal bytes, wherever the compiler runs.
package clang

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/internal/amd/chip"
)

// Suffix ends the names of the LLVM programs that the project uses.
const Suffix = "-19"

// Compiler is the name of the compiler on PATH.
const Compiler = "clang" + Suffix

// suffixFor returns the ending of the programs that compile for a target. A few
// chips are too new for the usual ones.
func suffixFor(target string) string {
	if release := chip.ByName(target).LLVM; release != 0 {
		return "-" + strconv.Itoa(release)
	}
	return Suffix
}

// AllTargets returns every chip that we embed kernels for, by the release that
// compiles them. Each needs its own code, since ROCr before 6.4 refuses generic targets.
func AllTargets() []string {
	chips := chip.All()
	slices.SortStableFunc(chips, func(a, b chip.Chip) int { return cmp.Compare(a.LLVM, b.LLVM) })
	var names []string
	for _, c := range chips {
		if c.LLVM != 0 && !c.Generic {
			names = append(names, c.Name)
		}
	}
	return names
}

// builtins precedes OpenCL source that is compiled without device libraries.
//
//go:embed builtins.h
var builtins []byte

// Language is the language of a kernel's source.
type Language int

// The languages.
const (
	OpenCL Language = iota
	HIP
	Assembly // for AMD GPUs
)

// Job is one compilation for one target.
type Job struct {
	Language Language
	Source   string

	// Target is an AMDGPU target id such as "gfx90a:xnack-", which gives a bare
	// code object, or an NVIDIA architecture such as "sm_70", which gives PTX.
	Target string

	// DeviceLibs is the folder of ROCm's bitcode libraries. Without them OpenCL
	// has only the work-item functions and barrier.
	DeviceLibs string

	// Flags come last, so they override the defaults: -O2, OpenCL 1.2 and code
	// object version 5.
	Flags []string

	// Compiler is the path of another clang than the project's, or empty.
	Compiler string
}

// Digest identifies all that goes into the job but the compiler and the files
// that the source includes.
func (j Job) Digest() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q", j.args(""), j.Source, builtins))
}

// Compile runs the job and returns the compiler's output.
func (j Job) Compile(ctx context.Context) ([]byte, error) {
	if j.Language == HIP && j.isPTX() {
		return nil, fmt.Errorf("HIP source cannot be compiled for %s: use OpenCL", j.Target)
	}
	dir, err := os.MkdirTemp("", "gohal-clang")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	if err := os.WriteFile(filepath.Join(dir, "builtins.h"), builtins, 0o600); err != nil {
		return nil, err
	}
	// The source comes from standard input, so that no path reaches the output.
	cmd := exec.CommandContext(ctx, cmp.Or(j.Compiler, "clang"+suffixFor(j.Target)), j.args(dir)...)
	cmd.Stdin = strings.NewReader(j.Source)
	if err := run(cmd); err != nil {
		return nil, fmt.Errorf("compile for %s: %w", j.Target, err)
	}
	return os.ReadFile(filepath.Join(dir, "out"))
}

func (j Job) isPTX() bool { return strings.HasPrefix(j.Target, "sm_") }

// args returns the command line, with dir as the folder for its files.
func (j Job) args(dir string) []string {
	args := []string{"-O2", "-o", filepath.Join(dir, "out")}
	switch {
	case j.Language == Assembly:
		args = append(args, "-x", "assembler", "--target=amdgcn-amd-amdhsa", "-mcpu="+j.Target)
	case j.Language == HIP:
		args = append(args, "-x", "hip", "--offload-arch="+j.Target, "--cuda-device-only",
			"--no-gpu-bundle-output", "-nogpuinc", "-fuse-cuid=none")
	case j.isPTX():
		args = append(args, "-x", "cl", "-cl-std=CL1.2", "--target=nvptx64-nvidia-cuda", "-march="+j.Target, "-S")
	default:
		args = append(args, "-x", "cl", "-cl-std=CL1.2", "--target=amdgcn-amd-amdhsa", "-mcpu="+j.Target)
	}
	switch {
	case j.DeviceLibs != "":
		args = append(args, "--rocm-device-lib-path="+j.DeviceLibs)
	case j.Language == OpenCL:
		args = append(args, "-nogpulib", "-include", filepath.Join(dir, "builtins.h"),
			"-DGOHAL_CODE_OBJECT_VERSION="+j.codeObjectVersion())
	default:
		args = append(args, "-nogpulib")
	}
	if slices.ContainsFunc(j.Flags, func(flag string) bool { return strings.HasPrefix(flag, "-g") }) {
		args = append(args, "-fdebug-prefix-map="+dir+"=.") // DWARF names builtins.h
	}
	return append(append(args, j.Flags...), "-")
}

// codeObjectVersion returns the version that the flags select, for which clang
// defines no macro.
func (j Job) codeObjectVersion() string {
	var version string
	for _, flag := range j.Flags {
		if v, ok := strings.CutPrefix(flag, "-mcode-object-version="); ok {
			version = v
		}
	}
	return cmp.Or(version, "5")
}

// run runs cmd, and puts what it printed into the error if it fails.
func run(cmd *exec.Cmd) error {
	out, err := cmd.CombinedOutput()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("%w; .ci/install installs it", err)
	case err != nil:
		return fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, bytes.TrimSpace(out))
	}
	return nil
}
