package local

import "golang.org/x/sys/unix"

func physicalMemory() uint64 {
	total, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return assumedMemory
	}
	return total
}
