package hostmem

import "golang.org/x/sys/unix"

func totalMemory() uint64 {
	total, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return assumedTotal
	}
	return total
}

// availableMemory counts only what Go holds, since macOS compresses and swaps the rest to make room.
func availableMemory() uint64 { return uint64(max(Total()-readHeap().objects, 0)) }
