//go:build !linux && !darwin && !windows

package hostmem

import "math"

func totalMemory() uint64 { return assumedTotal }

// availableMemory is not known here, so only probe refuses.
func availableMemory() uint64 { return math.MaxUint64 }
