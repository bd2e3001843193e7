package testenv

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gohal/gohal/internal/devtools/clang"
)

// OpenCL compiles source for a target such as "gfx942" with ROCm's device
// libraries, so every OpenCL built-in is there, and returns the code object.
// The flags override the defaults, which are -O2 and -cl-std=CL1.2.
func OpenCL(tb testing.TB, target, source string, flags ...string) []byte {
	tb.Helper()
	return Compile(tb, clang.Job{Source: source, Target: target, DeviceLibs: DeviceLibs(tb), Flags: flags})
}

// HIP compiles source for a target with neither HIP's headers nor device
// libraries, and returns the code object. The flag --gpu-bundle-output makes it
// an offload bundle, to which --offload-arch adds targets.
func HIP(tb testing.TB, target, source string, flags ...string) []byte {
	tb.Helper()
	return Compile(tb, clang.Job{Language: clang.HIP, Source: source, Target: target, Flags: flags})
}

// Compile returns the output of a job. It is cached in the tools folder under
// the job's digest, which does not cover the files that the source includes.
func Compile(tb testing.TB, job clang.Job) []byte {
	tb.Helper()
	compiler := Clang(tb)
	if Newest() {
		job = withNewestClang(tb, job)
		compiler = job.Compiler
	}
	version, err := clangVersion(compiler)
	if err != nil {
		tb.Fatalf("%s --version: %v", compiler, err)
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%s %x", version, job.Digest()))
	path := filepath.Join(toolsDir(tb), "objects", fmt.Sprintf("%x", key[:16]))
	if code, err := os.ReadFile(path); err == nil {
		return code
	}
	code, err := job.Compile(tb.Context())
	if err != nil {
		tb.Fatal(err)
	}
	if err := writeAtomically(path, code); err != nil {
		tb.Logf("the compiled kernel is not cached: %v", err)
	}
	return code
}

// clangVersions maps a compiler's path to what it prints for --version.
var clangVersions sync.Map

func clangVersion(compiler string) (string, error) {
	if version, ok := clangVersions.Load(compiler); ok {
		return fmt.Sprint(version), nil
	}
	out, err := exec.Command(compiler, "--version").Output()
	if err == nil {
		clangVersions.Store(compiler, string(out))
	}
	return string(out), err
}

// writeAtomically writes a file that other test processes may read meanwhile.
func writeAtomically(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, "partial")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
