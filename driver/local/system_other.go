//go:build !linux && !darwin && !windows

package local

func physicalMemory() uint64 { return assumedMemory }
