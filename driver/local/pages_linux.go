package local

import (
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/base/raw"
)

// preferHugePages asks for large pages under a large buffer, so that a kernel that
// strides through it misses the TLB less. Many systems give them only on request.
func preferHugePages(data []byte) {
	const hugePage = 2 << 20
	if len(data) < hugePage/2 {
		return
	}
	// Rounding outwards stays in Go's heap, whose arenas are aligned to more than this.
	start := uintptr(raw.Address(data))
	first, end := start&^(hugePage-1), (start+uintptr(len(data))+hugePage-1)&^(hugePage-1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, first, end-first, unix.MADV_HUGEPAGE) // It is only advice.
}
