package corpus

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/internal/devtools/clang"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// storeMetadata returns the keys that the assembler demands for testdata/store.s, and more.
func storeMetadata(blockSize int, more string) string {
	return fmt.Sprintf(`
.amdgpu_metadata
amdhsa.version: [1, 0]
amdhsa.kernels:
  - {.name: store, .symbol: store.kd, .kernarg_segment_size: %d, .kernarg_segment_align: 4, .group_segment_fixed_size: 0,
     .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 8, .vgpr_count: 4, .max_flat_workgroup_size: 64, %s}
.end_amdgpu_metadata
`, blockSize, more)
}

// Tinygrad's assembly lists no arguments, and some of AITER's lists more than its block holds.
func TestAssemblyWithLooseMetadata(t *testing.T) {
	const (
		pointer = "{.offset: 0, .size: 8, .value_kind: global_buffer}"
		value   = "{.name: value, .offset: 8, .size: 4, .value_kind: by_value, .value_type: i32}"
	)
	on(t, gfx90a, func(r *rig) {
		for _, tc := range []struct {
			name           string
			descriptorSize int
			metadata       string
		}{
			{"no metadata", 12, ""},
			{"no arguments", 0, storeMetadata(12, "")},
			{"arguments past the block", 0, storeMetadata(8, ".args: ["+pointer+", "+value+"]")},
			{"an argument listed twice", 0, storeMetadata(12, ".args: ["+pointer+", "+value+", "+value+"]")},
			{"an empty workgroup", 12, storeMetadata(0, ".reqd_workgroup_size: [0, 0, 0]")},
		} {
			r.sub(tc.name, func(r *rig) {
				source := fmt.Sprintf(".set DESCRIPTOR_SIZE, %d\n%s%s", tc.descriptorSize, r.source("store.s"), tc.metadata)
				exe := r.load(testenv.Compile(r, clang.Job{Language: clang.Assembly, Source: source, Target: r.target}))
				out := output[int32](r, 1)
				r.launch(exe, "store", single, command.Buffer(out), command.Value(int32(42)))
				assert.Equal(r, []int32{42}, download[int32](r, out))
			})
		}
	})
}
