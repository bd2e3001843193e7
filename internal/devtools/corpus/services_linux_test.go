package corpus

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/clang"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// A kernel that needs a service is refused by its name and the service's. Its
// neighbour in the same file runs.
func TestServices(t *testing.T) {
	check := func(r *rig, exe *executable.Executable, needs map[string]string) {
		for kernel, service := range needs {
			_, err := exe.Function(kernel)
			if assert.ErrorIs(r, err, hal.ErrUnsupported, kernel) {
				assert.ErrorContains(r, err, kernel)
				assert.ErrorContains(r, err, service)
			}
		}
		out := output[uint64](r, 2)
		r.launch(exe, "ordinary", command.Groups(1).Size(2), command.Buffer(out))
		assert.Equal(r, []uint64{7, 7}, download[uint64](r, out))
	}
	on(t, append([]platform{native90a, native942, native1100}, onlyIf(testenv.Full(), newerChips...)...), func(r *rig) {
		for _, flags := range [][]string{{"-O2"}, {"-O0"}, {"-O2", "-mcode-object-version=4"}} {
			name := flags[len(flags)-1]
			r.sub("HIP"+name, func(r *rig) {
				if r.target == "gfx1201" && name == "-O0" {
					r.Skip("unoptimised, the device library keeps a call of ds_gws_barrier, which the chip lacks")
				}
				image := testenv.Compile(r, clang.Job{
					Language: clang.HIP, Source: r.source("services.hip"), Target: r.target, DeviceLibs: testenv.DeviceLibs(r), Flags: flags,
				})
				check(r, r.load(image), map[string]string{
					"prints": "hostcall", "asserts": "hostcall", "allocates": "heap", "cooperates": "cooperative launch",
					"allocates_virtually": "heap",
				})
			})
			r.sub("OpenCL"+name, func(r *rig) {
				// clang turns printf into a call only after it has linked the libraries once.
				exe := r.openCL("printf.cl", append(flags, "-Xclang", "-mlink-builtin-bitcode-postopt")...)
				check(r, exe, map[string]string{"prints": "printf"})
			})
		}
	})
}

func TestImageArgumentIsRefused(t *testing.T) {
	r := open(t, native90a, "")
	_, err := r.load(testenv.OpenCL(t, r.target, "kernel void paints(write_only image2d_t canvas) {}")).Function("paints")
	assert.ErrorIs(t, err, hal.ErrUnsupported)
	assert.ErrorContains(t, err, "paints")
	assert.ErrorContains(t, err, "image")
}

// gfx9's ds_read_i16 has the encoding of later chips' grid barrier.
func TestALoadOfAShortFromLDSIsNoService(t *testing.T) {
	r := open(t, native90a, "")
	const source = "kernel void k(local short *t, global int *out) { *out = *t; }"
	_, err := r.load(testenv.OpenCL(t, r.target, source)).Function("k")
	assert.NoError(t, err)
}
