//go:build race

package shim

import "github.com/gohal/gohal/internal/base/ffi"

// skipDestructors makes the process end as it does without the race detector. The detector ends
// it through C's exit, at a point where Go can no longer block, and the destructors that then run,
// such as HIP's, would call the hooks.
func skipDestructors() error {
	return rebindProgram(map[string]uintptr{"exit": uintptr(ffi.Process.Func("_exit"))})
}
