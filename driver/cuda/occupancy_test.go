package cuda

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/hal"
)

// The resources are those of compute capability 9.0 in CUDA's programming guide.
func TestOccupancyNamesItsLimit(t *testing.T) {
	hopper := multiprocessor{waves: 64, groups: 32, registers: 64 << 10}
	for _, tc := range []struct {
		registers     uint32
		items, groups int
		want          hal.OccupancyLimit
	}{
		{registers: 32, items: 256, groups: 8, want: hal.LimitWaves},
		{registers: 32, items: 32, groups: 32, want: hal.LimitGroups},
		{registers: 33, items: 256, groups: 6, want: hal.LimitVectorRegisters},
		{registers: 33, items: 256, groups: 5, want: hal.LimitSharedMemory},
		{registers: 255, items: 32, groups: 8, want: hal.LimitVectorRegisters},
	} {
		o := hopper.explain(&hal.FunctionInfo{WavefrontSize: 32, VectorRegisters: tc.registers}, tc.items, tc.groups)
		assert.Equal(t, tc.want, o.Limit, "%+v", tc)
	}
}
