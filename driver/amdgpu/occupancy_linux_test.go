package amdgpu_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// hungryKernels returns kernels with a range of registers and LDS, named k0 and on.
func hungryKernels(registers []int) (source string, count int) {
	var text strings.Builder
	for _, vgprs := range registers {
		for _, sgprs := range []int{1, 100} {
			for _, lds := range []int{512, 9 << 10} {
				fmt.Fprintf(&text, `extern "C" __attribute__((global)) void k%d() {
					__attribute__((shared)) char a[%d];
					asm volatile("" :: "v"((__attribute__((address_space(3))) char *)a));
					asm volatile("" ::: "v%d", "s%d");
				}`+"\n", count, lds, vgprs-1, sgprs-1)
				count++
			}
		}
	}
	return text.String(), count
}

func TestOccupancyAgreesWithHIP(t *testing.T) {
	// HIP rounds registers up with a mask, which is wrong for RDNA 3's granule of 24 but for counts such as these.
	cdna, rdna := []int{1, 40, 65, 97, 128}, []int{1, 48, 96, 168, 192}
	for _, tc := range []struct {
		target    string
		registers []int
		flag      string
	}{
		{"gfx90a", cdna, "-O2"}, {"gfx942", cdna, "-O2"},
		{"gfx1100", rdna, "-O2"}, {"gfx1100", rdna, "-mcumode"}, // HIP takes waves of 64 here for waves of 32.
	} {
		t.Run(tc.target+tc.flag, func(t *testing.T) {
			source, kernels := hungryKernels(tc.registers)
			library, code := filepath.Join(testenv.ROCm(t), "lib/libamdhip64.so"), testenv.HIP(t, tc.target, source, tc.flag)
			if !testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, testenv.ROCr6).Library) {
				return
			}
			runtime.LockOSThread() // HIP keeps state per thread.
			defer runtime.UnlockOSThread()
			h := hip{rig.Open(t, "vgpu://"+tc.target+"?runtime=rocr&strict=off"), rig.Must(ffi.Open(library))(t)}
			ours := closing(t, rig.Must(h.Dev.Load(h.Ctx, executable.Bytes(code)))(t))
			var module, function uintptr
			h.call("hipModuleLoadData", ffi.Ref(&module), ffi.Slice(code))
			for i := range kernels {
				name := fmt.Sprint("k", i)
				h.call("hipModuleGetFunction", ffi.Ref(&function), ffi.Int(module), ffi.String(name))
				h.compareOccupancy(rig.Must(ours.Function(name))(t), function)
			}
		})
	}
}

func (h hip) compareOccupancy(ours *executable.Function, theirs uintptr) {
	h.Helper()
	for _, items := range []int{32, 64, 65, 192, 256, 640, 1024} {
		for _, lds := range []int{0, 1536, 30 << 10} {
			var want int32
			h.call("hipModuleOccupancyMaxActiveBlocksPerMultiprocessor", ffi.Ref(&want), ffi.Int(theirs), ffi.Int(items), ffi.Int(lds))
			got := rig.Must(ours.Occupancy(items, lds))(h)
			// HIP answers for one compute unit, even if the kernel takes two as one.
			assert.Equal(h, int(want), got.Groups/got.ComputeUnits, "%+v with %d work-items and %d more bytes: %+v", ours.Info(), items, lds, got)
		}
	}
}
