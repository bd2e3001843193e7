package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gohal/gohal/internal/devtools/clang"
)

// newestVar is 1 in the subprocess of [WithNewestClang].
const newestVar = "GOHAL_TEST_NEWEST_CLANG"

// newestTool returns the path of something that .ci/newest installs. Those tools
// change with every release, so a test that uses one is a long check.
func newestTool(tb testing.TB, what, path string) string {
	tb.Helper()
	RequireFull(tb)
	return tool(tb, "the newest "+what+" (from .ci/newest)", "newest/"+path)
}

// WithNewestClang is [InSubprocess] for a process in which [Compile] uses the newest
// clang, so that tests written for the pinned one can run again as subtests.
func WithNewestClang(t *testing.T) bool {
	t.Helper()
	newestTool(t, "clang", "clang/bin/clang")
	return InSubprocess(t, newestVar+"=1")
}

// Newest reports whether [Compile] uses the newest clang.
func Newest() bool { return os.Getenv(newestVar) == "1" }

func withNewestClang(tb testing.TB, job clang.Job) clang.Job {
	tb.Helper()
	job.Compiler = newestTool(tb, "clang", "clang/bin/clang")
	job.Flags = append(slices.Clone(job.Flags), "-B"+newestTool(tb, "linker", "lld/bin"))
	return job
}

// NewestTriton is [Triton] for its newest release.
func NewestTriton(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), newestTool(tb, "Triton", "python/bin/python"), args...)
	cmd.Env = append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1", "TRITON_CACHE_DIR="+filepath.Join(toolsDir(tb), "objects", "triton"))
	return cmd
}

// NewestIREE returns a command that runs the newest iree-compile with args.
func NewestIREE(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	return exec.CommandContext(tb.Context(), newestTool(tb, "IREE", "python/bin/iree-compile"), args...)
}
