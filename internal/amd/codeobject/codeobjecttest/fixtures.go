// Package codeobjecttest gives tests small code objects that run, and builders of
// the containers that hold them. It needs no tool but Go.
package codeobjecttest

import (
	"embed"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

//go:generate go run ../../../devtools/kernelgen -targets gfx90a,gfx942,gfx1100,gfx1152 -o kernels/saxpy.{target}.hsaco kernels/saxpy.cl -cl-kernel-arg-info
//go:generate go run ../../../devtools/kernelgen -targets gfx90a:xnack+ -o kernels/saxpy.gfx90a_xnack+.hsaco kernels/saxpy.cl -mcode-object-version=4
//go:generate go run ../../../devtools/kernelgen -targets gfx90a:xnack- -o kernels/saxpy.gfx90a_xnack-.hsaco kernels/saxpy.cl -mcode-object-version=4
//go:generate go run ../../../devtools/kernelgen -targets gfx11-generic -o kernels/saxpy.{target}.hsaco kernels/saxpy.cl -DGENERIC -mcode-object-version=6 -w
//go:generate go run ../../../devtools/kernelgen -targets gfx90a,gfx942,gfx1100 -bundle -o kernels/saxpy.hipfb kernels/saxpy.cl -cl-kernel-arg-info
//go:generate go run ../../../devtools/kernelgen -targets gfx90a,gfx942,gfx1100 -o kernels/echo.{target}.hsaco kernels/echo.cl
//go:generate go run ../../../devtools/kernelgen -targets gfx90a,gfx942,gfx1100 -o kernels/features.{target}.hsaco kernels/features.hip

//go:embed kernels/*.hsaco kernels/*.hipfb
var kernels embed.FS

func fixture(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := kernels.ReadFile("kernels/" + strings.ReplaceAll(name, ":", "_"))
	require.NoError(tb, err)
	return data
}

// Saxpy returns a code object for gfx90a, gfx942, gfx1100 or gfx1152 (version 5),
// gfx90a:xnack+ or gfx90a:xnack- (version 4), or gfx11-generic (version 6), with:
//
//	saxpy(const float *x, float *y, float a, uint n) // y += a*x, in workgroups of 64
//	is_generic(uint *out)                            // 1 if built for gfx11-generic, else 0
func Saxpy(tb testing.TB, target string) []byte {
	tb.Helper()
	return fixture(tb, "saxpy."+target+".hsaco")
}

// SaxpyBundle returns [Saxpy] for gfx90a, gfx942 and gfx1100 in a compressed bundle that LLVM made.
func SaxpyBundle(tb testing.TB) []byte {
	tb.Helper()
	return fixture(tb, "saxpy.hipfb")
}

// Echo returns a code object for gfx90a, gfx942 or gfx1100 with the kernel echo. It takes
// a pointer and a structure of 208 bytes, and copies the second to the first.
func Echo(tb testing.TB, target string) []byte {
	tb.Helper()
	return fixture(tb, "echo."+target+".hsaco")
}

// Features returns a code object for gfx90a, gfx942 or gfx1100 with relocations, init and
// fini kernels, the variables table, third, zeros and constructed, and:
//
//	globals(int *out)        // 30, 0 and, if the init kernel has run, 7
//	recurse(int *out, int n) // the nth Fibonacci number, on a dynamic stack
//	reverse(int *data)       // one workgroup of up to 256, through LDS, with hidden arguments
func Features(tb testing.TB, target string) []byte {
	tb.Helper()
	return fixture(tb, "features."+target+".hsaco")
}

// PartialHidden returns [Echo] with metadata as one might write it for assembly: a
// pointer, and in 216 bytes only hidden_block_count_x at offset 201, hidden_group_size_x at 205 and
// hidden_grid_dims at 207. The kernel writes bytes 8 to 215 of its argument block to the pointer.
func PartialHidden(tb testing.TB, target string) []byte {
	tb.Helper()
	return EditMetadata(tb, Echo(tb, target), func(metadata Map) {
		FirstKernel(tb, metadata)[".args"] = []Map{
			{".value_kind": "global_buffer", ".address_space": "global", ".offset": 0, ".size": 8},
			{".value_kind": "hidden_block_count_x", ".offset": 201, ".size": 4},
			{".value_kind": "hidden_group_size_x", ".offset": 205, ".size": 2},
			{".value_kind": "hidden_grid_dims", ".offset": 207, ".size": 2},
		}
	})
}
