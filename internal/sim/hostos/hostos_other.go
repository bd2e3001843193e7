//go:build !linux

package hostos

import (
	"errors"
	"fmt"
)

var errNotLinux = fmt.Errorf("the virtual GPU needs Linux: %w", errors.ErrUnsupported)

// Placeholder needs Linux.
func Placeholder() (int, error) { return -1, errNotLinux }

// MemoryFile needs Linux.
func MemoryFile(string, uint64) (int, error) { return -1, errNotLinux }

// MemoryFileName needs Linux.
func MemoryFileName(int) string { return "" }

// Identify needs Linux.
func Identify(int) (FileID, uint64, error) { return FileID{}, 0, errNotLinux }

// Dup needs Linux.
func Dup(int) (int, error) { return -1, errNotLinux }

// Close needs Linux.
func Close(int) {}

// DescriptorLimit needs Linux.
func DescriptorLimit() uint64 { return 0 }

// Map needs Linux.
func Map(int, uint64) ([]byte, error) { return nil, errNotLinux }

// Unmap needs Linux.
func Unmap([]byte) {}

// Discard needs Linux.
func Discard([]byte) bool { return false }

// Alias needs Linux.
func Alias([]byte, uintptr, int) (uintptr, error) { return 0, errNotLinux }

// Usable needs Linux.
func Usable(_, _ uint64) bool { return false }

// AvoidHugePages needs Linux.
func AvoidHugePages(_, _ uint64) {}

// Now needs Linux.
func Now() uint64 { return 0 }
