package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gohal/gohal/internal/devtools/clang"
)

// debianLib is where Debian's packages keep libraries.
const debianLib = "usr/lib/x86_64-linux-gnu"

// Clang returns the path of clang, and makes sure that it has its linker.
func Clang(tb testing.TB) string {
	tb.Helper()
	LLVM(tb, "ld.lld")
	return Program(tb, clang.Compiler)
}

// LLVM returns the path of a program of clang's LLVM release, named without
// the version: "llvm-objdump", "llvm-mc" or "clang-offload-bundler".
func LLVM(tb testing.TB, name string) string {
	tb.Helper()
	return Program(tb, name+clang.Suffix)
}

// CC returns the path of the host's C compiler.
func CC(tb testing.TB) string {
	tb.Helper()
	return Program(tb, "cc")
}

// Flatc returns the path of the FlatBuffers compiler.
func Flatc(tb testing.TB) string {
	tb.Helper()
	return Program(tb, "flatc")
}

// DeviceLibs returns the folder of ROCm's bitcode libraries.
func DeviceLibs(tb testing.TB) string {
	tb.Helper()
	return tool(tb, "ROCm's device libraries", "device-libs/lib/amdgcn/bitcode")
}

// LinuxHeaders returns the include folder that holds linux/kfd_ioctl.h of Linux 6.12.
func LinuxHeaders(tb testing.TB) string {
	tb.Helper()
	return tool(tb, "Linux's headers", "linux-headers/x86_64-conda-linux-gnu/sysroot/usr/include")
}

// CUDAHeaders returns the include folder that holds cuda.h of CUDA 12.9.
func CUDAHeaders(tb testing.TB) string {
	tb.Helper()
	return tool(tb, "CUDA's headers", "cuda-headers/targets/x86_64-linux/include")
}

// LLVMHeaders returns the include folder that holds llvm/Support/AMDHSAKernelDescriptor.h.
func LLVMHeaders(tb testing.TB) string {
	tb.Helper()
	return tool(tb, "LLVM's headers", "llvm-headers/usr/include/llvm"+clang.Suffix)
}

// DLPackHeaders returns the include folder that holds dlpack/dlpack.h of DLPack 1.3.
func DLPackHeaders(tb testing.TB) string {
	tb.Helper()
	return tool(tb, "DLPack's header", "dlpack/include")
}

// ROCm returns the prefix of ROCm 6.3.3, with the libraries of ROCr and HIP in
// lib. It has ROCr's headers, but not HIP's.
func ROCm(tb testing.TB) string {
	tb.Helper()
	tool(tb, "HIP", "rocm/lib/libamdhip64.so")
	return tool(tb, "ROCm", "rocm")
}

// Piglit returns piglit's folder, which holds tests/cl and generated_tests/cl.
func Piglit(tb testing.TB) string {
	tb.Helper()
	return tool(tb, "piglit", "piglit/"+debianLib+"/piglit")
}

// RocRAND returns the path of Debian's rocRAND library.
func RocRAND(tb testing.TB) string {
	tb.Helper()
	return tool(tb, "rocRAND", "rocrand/"+debianLib+"/librocrand.so.1")
}

// RocSPARSE returns the path of Debian's rocSPARSE library, of 1.3 GB. A test
// that uses it is a long check.
func RocSPARSE(tb testing.TB) string {
	tb.Helper()
	RequireFull(tb)
	return tool(tb, "rocSPARSE", "rocsparse/"+debianLib+"/librocsparse.so.0")
}

// FashionMNIST returns the folder of Fashion-MNIST's four gzipped IDX files.
func FashionMNIST(tb testing.TB) string {
	tb.Helper()
	return existing(tb, "Fashion-MNIST", "/usr/share/datasets/fashion-mnist")
}

// SmolLM2 returns the folder with config.json and model.safetensors of
// HuggingFaceTB/SmolLM2-135M-Instruct. A test that uses it is a long check.
func SmolLM2(tb testing.TB) string {
	tb.Helper()
	RequireFull(tb)
	return filepath.Dir(tool(tb, "SmolLM2", "models/HuggingFaceTB/SmolLM2-135M-Instruct/model.safetensors"))
}

// MiniLM returns the folder with onnx/model.onnx, vocab.txt and tokenizer.json of
// Xenova/all-MiniLM-L6-v2. A test that uses it is a long check.
func MiniLM(tb testing.TB) string {
	tb.Helper()
	RequireFull(tb)
	return filepath.Dir(tool(tb, "MiniLM", "models/Xenova/all-MiniLM-L6-v2/tokenizer.json"))
}

// ResNet18 returns the path of the safetensors of timm/resnet18.a1_in1k. A test that
// uses it is a long check.
func ResNet18(tb testing.TB) string {
	tb.Helper()
	RequireFull(tb)
	return tool(tb, "ResNet-18", "models/timm/resnet18.a1_in1k/model.safetensors")
}

// IREE returns a command that runs a tool of IREE 3.14's compiler or runtime,
// such as "iree-compile", with args.
func IREE(tb testing.TB, name string, args ...string) *exec.Cmd {
	tb.Helper()
	return exec.CommandContext(tb.Context(), tool(tb, name, "python/bin/"+name), args...)
}

// IREERunModule returns a command that runs iree-run-module with args. Unlike that
// of [IREE], it starts no Python first, so its time is the runtime's own.
func IREERunModule(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	const path = "python/lib/python3.13/site-packages/iree/_runtime_libs/iree-run-module"
	return exec.CommandContext(tb.Context(), tool(tb, "iree-run-module", path), args...)
}

// NumPy returns a command that runs a Python that has NumPy, ml_dtypes and
// safetensors with args.
func NumPy(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), tool(tb, "NumPy", "python/bin/python"), args...)
	cmd.Env = append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1")
	return cmd
}

// LibPython returns the shared library of a Python that has NumPy, and its PYTHONHOME.
func LibPython(tb testing.TB) (library, home string) {
	tb.Helper()
	return tool(tb, "NumPy", "python/lib/libpython3.13.so"), tool(tb, "NumPy", "python")
}

// Triton returns a command that runs a Python that has Triton and NumPy with
// args. A test that uses it is a long check.
func Triton(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	RequireFull(tb)
	tool(tb, "Triton", "python/lib/python3.13/site-packages/triton")
	cmd := NumPy(tb, args...)
	cmd.Env = append(cmd.Env, "TRITON_CACHE_DIR="+filepath.Join(toolsDir(tb), "objects", "triton"))
	return cmd
}

// ONNXRuntime returns a command that runs a Python that has ONNX Runtime, NumPy and
// Hugging Face's tokenizers with args. A test that uses it is a long check.
func ONNXRuntime(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	RequireFull(tb)
	tool(tb, "ONNX Runtime", "python/lib/python3.13/site-packages/onnxruntime")
	tool(tb, "tokenizers", "python/lib/python3.13/site-packages/tokenizers")
	return NumPy(tb, args...)
}

// PyTorch returns a command that runs a Python that has PyTorch, timm and
// iree-turbine with args. A test that uses it is a long check.
func PyTorch(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	RequireFull(tb)
	tool(tb, "iree-turbine", "pytorch/lib/python3.13/site-packages/iree/turbine")
	cmd := exec.CommandContext(tb.Context(), tool(tb, "PyTorch", "pytorch/bin/python"), args...)
	cmd.Env = append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1")
	return cmd
}
