package testenv

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// The versions of ROCr that the tests run on.
const (
	ROCr5 = "5.2.3" // Debian 12's; of the virtual targets it knows only gfx90a
	ROCr6 = "6.3.3"
	// ROCr7 is whatever Debian experimental had when it was unpacked, 7.2.4 or later.
	// Since it moves, a test that uses it is a long check.
	ROCr7 = "7.x"
)

// ROCrVersions returns the versions of ROCr that the tests run on, oldest first.
// [ROCr7] is among them only if long checks are on.
func ROCrVersions() []string {
	if Full() {
		return []string{ROCr5, ROCr6, ROCr7}
	}
	return []string{ROCr5, ROCr6}
}

// ROCrInstall is one installation of AMD's HSA runtime.
type ROCrInstall struct {
	// Library is the shared library, as GOHAL_HSA_LIBRARY takes it. Only a process
	// of [InSubprocess] or of [Command] is sure to be able to load it.
	Library string
	// Include is the folder that holds hsa/hsa.h.
	Include string
}

// ROCr returns the installation of a version.
func ROCr(tb testing.TB, version string) ROCrInstall {
	tb.Helper()
	var library, include string
	switch version {
	case ROCr5:
		library, include = "/"+debianLib+"/libhsa-runtime64.so.1.5.0", "/usr/include"
	case ROCr6:
		library, include = filepath.Join(toolsDir(tb), "rocm/lib/libhsa-runtime64.so.1.14.0"), filepath.Join(toolsDir(tb), "rocm/include")
	case ROCr7:
		RequireFull(tb)
		library, include = rocr7Library(tb), filepath.Join(toolsDir(tb), "rocr7/usr/include")
	default:
		tb.Fatalf("ROCr %s is none of %v", version, ROCrVersions())
	}
	what := "ROCr " + version
	existing(tb, what, filepath.Join(include, "hsa/hsa.h"))
	return ROCrInstall{Library: existing(tb, what, library), Include: include}
}

func rocr7Library(tb testing.TB) string {
	tb.Helper()
	return filepath.Join(toolsDir(tb), "rocr7", debianLib, "libhsa-runtime64.so.1")
}

// RocBLASInstall is an installation of AMD's BLAS.
type RocBLASInstall struct {
	// Library is the shared library. HIP's lies beside it.
	Library string
	// Kernels is the folder of its matrix products, as ROCBLAS_TENSILE_LIBPATH takes it.
	Kernels string
}

// RocBLAS returns the rocBLAS of Debian experimental, which runs on [ROCr7].
// A test that uses it is a long check.
func RocBLAS(tb testing.TB) RocBLASInstall {
	tb.Helper()
	RequireFull(tb)
	return RocBLASInstall{
		Library: tool(tb, "rocBLAS", "rocr7/"+debianLib+"/librocblas.so.5"),
		Kernels: tool(tb, "rocBLAS", "rocr7/"+debianLib+"/rocblas/5/library"),
	}
}

// Command returns a command that runs program with env added to the environment, and that can
// load the ROCr which env names in GOHAL_HSA_LIBRARY.
//
// [ROCr7] needs a newer C library than the system's. For it the command runs a copy of the program
// that names that library's loader, so the program can also start itself again.
func Command(tb testing.TB, env []string, program string, args ...string) *exec.Cmd {
	tb.Helper()
	if Full() && slices.Contains(env, "GOHAL_HSA_LIBRARY="+rocr7Library(tb)) {
		libs, dir := filepath.Dir(rocr7Library(tb)), tb.TempDir()
		program = copyWithLoader(tb, dir, program, filepath.Join(libs, "ld-linux-x86-64.so.2"))
		// A path from the program's own folder is harmless to the compilers and shells that inherit it.
		require.NoError(tb, os.Symlink(libs, filepath.Join(dir, "rocr7")))
		env = append(slices.Clip(env), "LD_LIBRARY_PATH=$ORIGIN/rocr7")
	}
	cmd := exec.CommandContext(tb.Context(), program, args...)
	cmd.Env = append(os.Environ(), env...)
	return cmd
}

// copyWithLoader copies a program into dir, with another interpreter. patchelf would corrupt a
// program from Go's linker. Linux reads the interpreter's name from anywhere in the file.
func copyWithLoader(tb testing.TB, dir, program, loader string) string {
	tb.Helper()
	image, err := os.ReadFile(program)
	require.NoError(tb, err)
	var header elf.Header64
	require.NoError(tb, binary.Read(bytes.NewReader(image), binary.NativeEndian, &header))
	segments := make([]elf.Prog64, header.Phnum)
	require.NoError(tb, binary.Read(bytes.NewReader(image[header.Phoff:]), binary.NativeEndian, segments))
	i := slices.IndexFunc(segments, func(p elf.Prog64) bool { return elf.ProgType(p.Type) == elf.PT_INTERP })
	require.GreaterOrEqual(tb, i, 0, "%s has no interpreter", program)
	name := loader + "\x00"
	segments[i].Off, segments[i].Filesz = uint64(len(image)), uint64(len(name))
	_, err = binary.Encode(image[header.Phoff:], binary.NativeEndian, segments)
	require.NoError(tb, err)

	// A child that another test forked meanwhile would hold the file open, and Linux would not run it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := filepath.Join(dir, filepath.Base(program))
	require.NoError(tb, os.WriteFile(path, append(image, name...), 0o700))
	return path
}

// Rocminfo returns a command that runs rocminfo on an installation of ROCr.
// It is Debian 12's, but for [ROCr7], which has its own.
func Rocminfo(tb testing.TB, rocr ROCrInstall) *exec.Cmd {
	tb.Helper()
	env := []string{"GOHAL_HSA_LIBRARY=" + rocr.Library, "LD_LIBRARY_PATH=" + filepath.Dir(rocr.Library)}
	if rocr.Library == rocr7Library(tb) {
		return Command(tb, env, tool(tb, "rocminfo", "rocr7/usr/bin/rocminfo"))
	}
	return Command(tb, env, Program(tb, "rocminfo"))
}
