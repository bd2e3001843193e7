package vgpu_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// Each kernel works on p[0]. AT hides that from the compiler, which would otherwise use a scalar load.
const atomicKernels = `
#define KERNEL(name, T) extern "C" __attribute__((global)) void name(T *p, int *other)
#define AT (p + __builtin_amdgcn_workitem_id_x())
#define AGENT __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT
#define SWAP(p, old, x) __hip_atomic_compare_exchange_strong(p, &old, x, __ATOMIC_RELAXED, AGENT)
typedef _Float16 half2 __attribute__((ext_vector_type(2)));
KERNEL(add8, char) { __hip_atomic_fetch_add(AT, 1, AGENT); }
KERNEL(scalar8, char) { __hip_atomic_fetch_add(p, 1, AGENT); }
KERNEL(and8, char) { __hip_atomic_fetch_and(AT, 1, AGENT); }
KERNEL(or8, char) { __hip_atomic_fetch_or(AT, 1, AGENT); }
KERNEL(swap8, char) { char old = 0; SWAP(AT, old, 1); }
KERNEL(xor16, short) { __hip_atomic_fetch_xor(AT, 0x101, AGENT); }
KERNEL(add16, short) { __hip_atomic_fetch_add(AT, 0x101, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM); }
KERNEL(half16, _Float16) { __hip_atomic_fetch_add(AT, (_Float16)1.001f, AGENT); }
KERNEL(max64, double) { __hip_atomic_fetch_max(p, 1., __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM); }
KERNEL(add32, int) { __hip_atomic_fetch_add(AT, 1, AGENT); }
KERNEL(swap32, int) { int old = 0; SWAP(AT, old, 1); }
KERNEL(max32, int) { __hip_atomic_fetch_max(AT, 1, AGENT); }
KERNEL(float32, float) { __hip_atomic_fetch_add(AT, 1.f, AGENT); }
#ifdef __gfx942__
KERNEL(packed16, half2) { __builtin_amdgcn_flat_atomic_fadd_v2f16(AT, half2{1, 0}); }
#endif
KERNEL(loop32, int) { int old = *AT; while (old < 100 && !SWAP(AT, old, old * 3 + 0x1000001)); }
KERNEL(reload32, int) { int old; do old = *p; while (!SWAP(p, old, old + 1)); }
KERNEL(read, int) { if (*AT == 77) *other = 1; }
KERNEL(read_and_loop, int) {
  if (*AT == 77) *other = 1;
  __builtin_amdgcn_s_sleep(1);
  int old = other[1];
  SWAP(p + 1, old, 5);
}
KERNEL(expect, int) { int old = *AT; SWAP(other + 4 + __builtin_amdgcn_workitem_id_x(), old, 5); }
KERNEL(store8, char) { p[1] = 1; }

extern __attribute__((shared)) char lds[];
KERNEL(lds_store, int) { *(volatile __attribute__((address_space(3))) char *)(lds + *p) = 1; }
KERNEL(lds_add8, int) {
  lds[*p & ~1] = 0;
  __hip_atomic_fetch_add(lds + *p, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}`

// atomicsRig has atomicKernels loaded.
type atomicsRig struct {
	*rig.Rig
	kernels *executable.Executable
	stream  *device.Stream
}

func openAtomics(t *testing.T, target, options string, flags ...string) *atomicsRig {
	t.Helper()
	r := rig.Open(t, "vgpu://"+target+"?"+options)
	return &atomicsRig{r, rig.Must(r.Dev.Load(r.Ctx, executable.Bytes(testenv.HIP(t, target, atomicKernels, flags...))))(r), r.Stream()}
}

func (r *atomicsRig) zeros(size int64, params buffer.Params) *buffer.Buffer {
	b := r.Allocate(size, params)
	r.OK(r.stream.Fill(r.Ctx, b, command.Repeat(uint8(0))))
	return b
}

// run runs kernels with no barrier between them, and returns the check that failed.
func (r *atomicsRig) run(p command.Arg, grid command.Grid, names ...string) hal.Check {
	r.Helper()
	other := command.Buffer(r.zeros(64, buffer.Params{}))
	r.OK(r.stream.Execute(r.Ctx, r.Record(func(list *command.Recorder) {
		for _, name := range names {
			r.OK(list.Dispatch(r.Ctx, rig.Must(r.kernels.Function(name))(r), grid, p, other))
		}
	})))
	if err := r.stream.Sync(r.Ctx); err != nil {
		assert.Equal(r, hal.FaultCheck, r.Fault(err).Kind)
		return r.Fault(err).Check
	}
	return ""
}

// atomicTargets has gfx950, for which release 22 of clang compiles, and others for release 19.
func atomicTargets() []string {
	if testenv.Full() {
		return []string{"gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"}
	}
	return []string{"gfx90a", "gfx950"}
}

func TestLoopsOfCompareAndSwapDoNotConflict(t *testing.T) {
	for _, target := range atomicTargets() {
		for _, level := range []string{"-O2", "-O0"} {
			t.Run(target+level, func(t *testing.T) {
				r := openAtomics(t, target, "check=on", level)
				names := []string{"add8", "scalar8", "swap8", "add16", "half16", "max64", "float32"}
				if level != "-O0" { // That keeps a program's own variables in memory.
					names = append(names, "loop32", "reload32")
				}
				for _, name := range names {
					assert.Empty(t, r.run(command.Buffer(r.zeros(8, buffer.Params{})), rig.OneItem, name, name), name)
				}
				assert.Empty(t, r.run(command.Buffer(r.zeros(8, buffer.Params{})), rig.OneItem, "add8", "store8", "or8"), "the next byte")
			})
		}
		for _, reader := range []string{"read", "read_and_loop", "expect"} {
			r := openAtomics(t, target, "check=on")
			assert.Equal(t, hal.CheckConflict, r.run(command.Buffer(r.zeros(8, buffer.Params{})), rig.OneItem, "loop32", reader), "%s %s", target, reader)
		}
	}
}

func TestWidenedAtomicsAreHeldToTheirOwnBytes(t *testing.T) {
	sizes := map[string]int64{"add8": 1, "scalar8": 1, "and8": 1, "or8": 1, "swap8": 1, "xor16": 2, "add16": 2, "half16": 2, "add32": 4, "float32": 4, "swap32": 4}
	for _, target := range atomicTargets() {
		r := openAtomics(t, target, "check=on")
		for name, size := range sizes {
			for offset := int64(0); offset < 4; offset += size {
				element := rig.Must(r.Allocate(8, buffer.Params{}).Subspan(offset, size))(t) // Nobody writes its neighbours.
				r.OK(r.stream.Fill(r.Ctx, element, command.Repeat(uint8(0))))
				assert.Empty(t, r.run(command.Buffer(element), rig.OneItem, name), "%s %s at %d", target, name, offset)
			}
		}
	}
	r := openAtomics(t, "gfx942", "check=on")
	assert.Empty(t, r.run(command.Buffer(r.zeros(2, buffer.Params{})), rig.OneItem, "packed16"))

	assert.Equal(t, hal.CheckUninitialized, r.run(command.Buffer(r.Allocate(1, buffer.Params{})), rig.OneItem, "add8"))

	sizes["packed16"] = 2
	for name, size := range sizes {
		target := map[bool]string{true: "gfx942", false: "gfx90a"}[name == "packed16"]
		r := openAtomics(t, target, "check=on")
		short, grid := size-1, rig.OneItem
		if size == 1 {
			short, grid = 1, command.Groups(1).Size(2)
		}
		if name != "scalar8" && name != "half16" { // The sum of a half and garbage may leave its upper byte as it is.
			assert.Equal(t, hal.CheckBounds, r.run(command.Buffer(r.zeros(short, buffer.Params{})), grid, name), name)
		}
	}
}

func TestLDSIsHeldToWhatTheLaunchAskedFor(t *testing.T) {
	const asked = 101
	for _, name := range []string{"lds_store", "lds_add8"} {
		for _, options := range []string{"check=on", "check=on&ignore=bounds,uninitialized"} {
			r := openAtomics(t, "gfx942", options)
			at := func(offset int32) hal.Check {
				return r.run(command.Buffer(rig.Must(device.Upload(r.Ctx, r.Dev, []int32{offset}))(r)), rig.OneItem.Shared(asked), name)
			}
			assert.Empty(t, at(asked-1), name)
			if strings.Contains(options, "ignore") {
				assert.Empty(t, at(asked), name)
				continue
			}
			assert.Equal(t, hal.CheckBounds, at(asked), name)
			fault := r.Fault(r.Dev.Err())
			assert.Contains(t, fault.Detail, "1 bytes at offset 101 of LDS, of which the launch asked for 101 bytes")
			assert.Empty(t, fault.Buffer)
		}
	}
}

// The expected results are the cells marked NOP in ROCm's "Hardware atomics operation support", with PCIe atomics.
func TestAtomicsThatAChipDropsAreFindings(t *testing.T) {
	dropped := map[string][]string{
		"gfx90a":  {"float32 pinned", "float32 uncached", "max32 pinned"},
		"gfx1100": {"float32 pinned", "float32 uncached", "max32 pinned"},
		"gfx1151": {"float32 pinned", "float32 uncached"},
		"gfx942":  nil,
		"gfx1201": nil,
	}
	kinds := map[string]buffer.Params{"local": {}, "pinned": {Type: hal.HostPinned}, "uncached": {Flags: hal.Uncached}}
	for target, lost := range dropped {
		r := openAtomics(t, target, "check=on", "-munsafe-fp-atomics")
		for kind, params := range kinds {
			for _, name := range []string{"float32", "max32", "add32", "add8"} {
				subject, got := fmt.Sprint(name, " ", kind), r.run(command.Buffer(r.zeros(4, params)), rig.OneItem, name)
				assert.Equal(t, slices.Contains(lost, subject), got == hal.CheckAtomic, "%s %s", target, subject)
				if got != "" {
					r = openAtomics(t, target, "check=on", "-munsafe-fp-atomics")
				}
			}
		}
	}
}
