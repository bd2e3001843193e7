package codeobject_test

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/devtools/clang"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// appetite is what a kernel asks of a compute unit.
type appetite struct{ waves, vgprs, sgprs, lds uint32 }

func appetites() []appetite {
	var all []appetite
	for _, vgprs := range []uint32{1, 24, 25, 32, 41, 48, 49, 64, 65, 72, 84, 85, 96, 97, 120, 128, 129, 168, 169, 200, 256} {
		all = append(all, appetite{waves: 4, vgprs: vgprs, sgprs: 1})
	}
	for _, sgprs := range []uint32{64, 86, 100} {
		all = append(all, appetite{waves: 4, vgprs: 1, sgprs: sgprs})
	}
	for _, waves := range []uint32{1, 2, 4, 8, 16} {
		// These sizes are multiples of every chip's granule, which LLVM 19 does not round to.
		for _, lds := range []uint32{0, 10 << 10, 20 << 10, 60 << 10} {
			all = append(all, appetite{waves: waves, vgprs: 1, sgprs: 1, lds: lds})
		}
		all = append(all, appetite{waves: waves, vgprs: 60, sgprs: 1})
	}
	return all
}

func (a appetite) source(name string, wave uint32) string {
	lds := ""
	if a.lds > 0 {
		lds = fmt.Sprintf(`local char a[%d]; __asm volatile("" :: "v"(a));`, a.lds)
	}
	return fmt.Sprintf(`kernel __attribute__((reqd_work_group_size(%d, 1, 1))) void %s() { %s __asm volatile("" ::: "v%d", "s%d"); }`+"\n",
		a.waves*wave, name, lds, a.vgprs-1, a.sgprs-1)
}

// LLVM's figure is the waves on the fullest SIMD. It does not round what the registers allow to whole workgroups.
func TestOccupancyAgreesWithLLVM(t *testing.T) {
	figure := regexp.MustCompile(`(?s)\.amdhsa_kernel k(\d+)\n.*?; Occupancy: (\d+)`)
	compare := func(t *testing.T, c chip.Chip, wave uint32, flags ...string) {
		t.Helper()
		all, source := appetites(), new(strings.Builder)
		for i, a := range all {
			source.WriteString(a.source(fmt.Sprint("k", i), wave))
		}
		job := clang.Job{Source: source.String(), Target: c.Name, Flags: append(flags, "-mcode-object-version=6", "-w")}
		code := testenv.Compile(t, job)
		info, err := codeobject.Describe(bytes.NewReader(code), int64(len(code)))
		require.NoError(t, err)
		job.Flags = append(job.Flags, "-S")
		figures := figure.FindAllStringSubmatch(string(testenv.Compile(t, job)), -1)
		require.Len(t, figures, len(all))
		for i, a := range all {
			want, _ := strconv.Atoi(figures[i][2])
			o := info.Kernel("k"+figures[i][1]).Occupancy(c, a.waves*wave, 0)
			simds := o.ComputeUnits * int(c.ComputeUnit().SIMDs)
			if int(a.waves) <= simds {
				assert.Equal(t, want, (o.Waves+simds-1)/simds, "%+v %v gives %+v", a, flags, o)
			} else {
				assert.Equal(t, want*simds/int(a.waves), o.Groups, "%+v %v gives %+v", a, flags, o)
			}
		}
	}
	for _, c := range chip.All() {
		if c.LLVM == 0 || c.Board == nil && !testenv.Full() {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			compare(t, c, c.WaveSize)
			if c.ComputeUnit().Pairs {
				compare(t, c, 64, "-mwavefrontsize64")
				compare(t, c, 32, "-mcumode")
			}
		})
	}
}

// The figures follow from the MI300's instruction set manual: 4 SIMDs, each with 8 waves and 512
// vector registers, and 64 KiB of LDS in blocks of 512 bytes.
func TestOccupancyNamesItsLimit(t *testing.T) {
	for _, tc := range []struct {
		target     string
		kernel     codeobject.Kernel
		items, lds uint32
		groups     int
		limit      hal.OccupancyLimit
	}{
		{target: "gfx942", items: 256, groups: 8, limit: hal.LimitWaves},
		{target: "gfx942", items: 257, groups: 6, limit: hal.LimitWaves},
		{target: "gfx942", kernel: codeobject.Kernel{Resources: 128/8 - 1}, items: 256, groups: 4, limit: hal.LimitVectorRegisters},
		{target: "gfx942", kernel: codeobject.Kernel{Resources: 512/8 - 1}, items: 512, groups: 0, limit: hal.LimitVectorRegisters},
		{target: "gfx942", kernel: codeobject.Kernel{Resources: (104/8 - 1) << 6}, items: 256, groups: 7, limit: hal.LimitScalarRegisters},
		{target: "gfx942", kernel: codeobject.Kernel{GroupSegmentSize: 13000}, items: 64, lds: 100, groups: 4, limit: hal.LimitSharedMemory},
		{target: "gfx942", kernel: codeobject.Kernel{GroupSegmentSize: 1 << 31}, items: 64, lds: 1 << 31, groups: 0, limit: hal.LimitSharedMemory},
		{target: "gfx906", items: 128, groups: 16, limit: hal.LimitGroups},
	} {
		tc.kernel.WavefrontSize = 64
		o := tc.kernel.Occupancy(chip.ByName(tc.target), tc.items, tc.lds)
		assert.Equal(t, tc.groups, o.Groups, "%+v", tc)
		assert.Equal(t, tc.limit, o.Limit, "%+v", tc)
	}
}
