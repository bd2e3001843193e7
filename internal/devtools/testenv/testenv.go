// Package testenv gives tests the tools and data that .ci/install provides.
//
// A function that cannot find its tool skips the test with the reason, so that
// the tests pass with only Go installed. The environment changes that:
//
//	GOHAL_CI=1    a missing tool fails the test
//	GOHAL_FULL=1  long checks run too
//	GOHAL_TOOLS   the tools folder; by default gohal in the user's cache folder
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Full reports whether long checks, such as whole corpora and soaks, are on.
func Full() bool { return os.Getenv("GOHAL_FULL") == "1" }

// RequireFull skips the test unless long checks are on, in CI too.
func RequireFull(tb testing.TB) {
	tb.Helper()
	if !Full() {
		tb.Skip("a long check: set GOHAL_FULL=1 to run it")
	}
}

// Missing ends a test for want of the named tool: it skips, or fails in CI.
func Missing(tb testing.TB, what string, cause error) {
	tb.Helper()
	const format = "needs %s, which .ci/install provides: %v"
	if os.Getenv("GOHAL_CI") == "1" {
		tb.Fatalf(format, what, cause)
	}
	tb.Skipf(format, what, cause)
}

// Program returns the path of a program on PATH.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name, err)
	}
	return path
}

// ToolsDir returns the absolute path of the tools folder, which may not exist.
func ToolsDir() (string, error) {
	dir := os.Getenv("GOHAL_TOOLS")
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(cache, "gohal")
	}
	return filepath.Abs(dir)
}

func toolsDir(tb testing.TB) string {
	tb.Helper()
	dir, err := ToolsDir()
	if err != nil {
		Missing(tb, "a tools folder", err)
	}
	return dir
}

// tool returns the path of a file or folder under the tools folder.
func tool(tb testing.TB, what, path string) string {
	tb.Helper()
	return existing(tb, what, filepath.Join(toolsDir(tb), filepath.FromSlash(path)))
}

func existing(tb testing.TB, what, path string) string {
	tb.Helper()
	if _, err := os.Stat(path); err != nil {
		Missing(tb, what, err)
	}
	return path
}
