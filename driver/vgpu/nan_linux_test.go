package vgpu_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

var inf = math.Inf(1)

// nanRig runs kernels that take an array of doubles, with nan=stop. It opens the device again after a finding.
type nanRig struct {
	*rig.Rig
	uri     string
	code    []byte
	kernels *executable.Executable
}

func (r *nanRig) run(t *testing.T, name string, items int, values ...float64) ([]float64, *hal.FaultError) {
	t.Helper()
	if r.Rig == nil || r.Dev.Err() != nil {
		r.Rig = rig.Open(t, r.uri)
		r.kernels = rig.Must(r.Dev.Load(r.Ctx, executable.Bytes(r.code)))(t)
	}
	s, b := r.Stream(), rig.Must(device.Upload(r.Ctx, r.Dev, values))(t)
	r.OK(s.Dispatch(r.Ctx, rig.Must(r.kernels.Function(name))(t), command.Groups(1).Size(items), command.Buffer(b)))
	results := make([]float64, len(values))
	if err := device.Read(r.Ctx, s, b, results); err != nil {
		require.Equal(t, hal.CheckNaN, r.Fault(err).Check, "%v", err)
		return nil, r.Fault(err)
	}
	return results, nil
}

// Work-item 1 computes on p[0] and p[1]. The others have ones, and work-item 2 does not store.
const nanKernels = `
#define I __builtin_amdgcn_workitem_id_x()
#define KERNEL(name, T, body) extern "C" __attribute__((global)) void name(double *p) { \
  T x = (T)(I == 1 ? p[0] : 1), y = (T)(I == 1 ? p[1] : 1); double r = body; if (I == 1) p[2] = r; }
#define VECTOR(T, n) T __attribute__((ext_vector_type(n)))
typedef VECTOR(_Float16, 2) half2; typedef VECTOR(_Float16, 4) half4; typedef VECTOR(_Float16, 16) half16;
typedef VECTOR(float, 2) float2; typedef VECTOR(float, 4) float4; typedef VECTOR(float, 8) float8;
template <class V> __attribute__((device)) V opaque(V v) { __asm__("" : "+v"(v)); return v; }
KERNEL(div16, _Float16, x / y)
KERNEL(div32, float, x / y)
KERNEL(div64, double, x / y)
KERNEL(sqrt32, float, __builtin_sqrtf(x))
KERNEL(sqrt64, double, __builtin_sqrt(x))
KERNEL(sub64, double, x - y)
KERNEL(guarded, float, y != 0 ? x / y : 5)
KERNEL(swallowed, float, __builtin_fmaxf(x * y, 0))
KERNEL(tested, float, __builtin_isnan(x * y) ? 3 : 4)
KERNEL(high16, _Float16, opaque(opaque(half2{1, x}) * opaque(half2{1, y})).y)
KERNEL(low16, _Float16, opaque(opaque(half2{1, x}) * opaque(half2{1, y})).x)
KERNEL(high32, float, opaque(opaque(float2{1, x}) * opaque(float2{1, y}) + opaque(float2{1, 1})).y)
KERNEL(low32, float, opaque(opaque(float2{1, x}) * opaque(float2{1, y}) + opaque(float2{1, 1})).x)
KERNEL(dot, _Float16, __builtin_amdgcn_fdot2(half2{1, x}, half2{1, y}, 0, false))
KERNEL(uniform, float, (float)p[0] * (float)p[1])
KERNEL(inactive, float, ({ float z = 1; if (I != 1) __asm__ volatile("v_mul_f32 %0, %1, %2" : "=v"(z) : "v"(x), "v"(y)); z; }))
KERNEL(atomic, float, ({ __attribute__((shared)) float sum[4]; sum[I] = x; __hip_atomic_fetch_add(sum + I, y, __ATOMIC_RELAXED, 3); }))
#ifdef __GFX9__
KERNEL(matrix, _Float16, __builtin_amdgcn_mfma_f32_16x16x16f16(half4(x), half4(y), float4(0), 0, 0, 0)[1])
KERNEL(fp8, float, __builtin_amdgcn_cvt_pk_fp8_f32(x, y, 0, false))
#else
KERNEL(matrix, _Float16, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(half16(x), half16(y), float8(0))[0])
#endif`

func TestNaNStop(t *testing.T) {
	nan := math.NaN()
	cases := []struct {
		kernel string
		x, y   float64
		says   string // empty if it must not stop
	}{
		{"div16", 1, 0, ""}, {"div32", 1, 0, ""}, {"div64", 1, 0, ""}, {"div32", 0, inf, ""}, {"div64", inf, 2, ""}, {"div16", 0, 2, ""},
		{"sqrt32", 0, 0, ""}, {"sqrt64", 0, 0, ""}, {"sqrt32", inf, 0, ""}, {"sqrt64", inf, 0, ""},
		{"guarded", 0, 0, ""}, {"low16", 0, inf, ""}, {"low32", 0, inf, ""}, {"inactive", 0, inf, ""},
		{"div32", nan, 0, ""}, {"sub64", nan, nan, ""}, {"tested", nan, 1, ""}, {"atomic", nan, 1, ""}, {"matrix", nan, 1, ""}, {"dot", nan, 0, ""},
		{"div16", 0, 0, "a division made a NaN of 0 / 0"},
		{"div32", 0, 0, "a division made a NaN of 0 / 0"},
		{"div64", -inf, inf, "a division made a NaN of -Inf / +Inf"},
		{"sqrt32", -4, 0, "made a NaN of -"},
		{"sqrt64", -4, 0, "v_rsq_f64 made a NaN of -"},
		{"sub64", inf, inf, "v_add_f64 made a NaN of +Inf and -Inf"},
		{"swallowed", 0, inf, "mul_f32 made a NaN of"},
		{"tested", 0, inf, "mul_f32 made a NaN of"},
		{"high16", 0, inf, "v_pk_mul_f16 made a NaN of"},
		{"high32", 0, inf, "made a NaN of"},
		{"uniform", 0, inf, "mul_f32 made a NaN of"},
		{"dot", 0, inf, "(1, 0) and (1, +Inf) and 0"},
		{"atomic", inf, -inf, "+Inf in memory and -Inf"},
		{"matrix", 0, inf, "to +Inf and 0 in C"},
		{"fp8", 1, 1e6, "v_cvt_pk_fp8_f32 made a NaN of 1 and 1e+06"},
	}
	builds := [][3]string{{"gfx942", "-O2", "nan=stop"}, {"gfx1151", "-O2", "nan=stop&check=on"}}
	if testenv.Full() {
		builds = append(builds, [3]string{"gfx942", "-O0", "nan=stop"}, [3]string{"gfx950", "-O2", "nan=stop&check=on"})
	}
	for _, build := range builds {
		t.Run(build[0]+build[1], func(t *testing.T) {
			r := &nanRig{uri: "vgpu://" + build[0] + "?" + build[2], code: testenv.HIP(t, build[0], nanKernels, build[1], "-g")}
			for _, c := range cases {
				// Without optimisation a whole vector is stored, whichever half is used, and isnan is a test of class.
				if c.kernel == "fp8" && build[0] == "gfx1151" || (strings.HasPrefix(c.kernel, "low") || c.kernel == "tested") && build[1] == "-O0" {
					continue
				}
				items := map[bool]int{true: 64, false: 3}[c.kernel == "matrix"]
				_, fault := r.run(t, c.kernel, items, c.x, c.y, 0)
				if c.says == "" {
					assert.Nil(t, fault, "%v: %v", c, fault)
				} else if assert.NotNil(t, fault, "%v", c) {
					assert.Contains(t, fault.Detail, c.says, c.kernel)
					assert.NotEmpty(t, fault.Site.Frames)
					assert.True(t, fault.Site.WorkItem[0] == 1 || c.kernel == "matrix" || c.kernel == "uniform", "%v", fault)
				}
			}
		})
	}
}

// Whatever a function of the device library does in between, it must not stop unless its result is a NaN.
func TestNaNStopLetsTheDeviceLibraryBe(t *testing.T) {
	functions := strings.Fields(`exp(x) exp2(x) exp10(x) expm1(x) log(x) log2(x) log10(x) log1p(x) sqrt(x) rsqrt(x) cbrt(x) tanh(x) sinh(x)
		cosh(x) asinh(x) acosh(x) atanh(x) sin(x) cos(x) tan(x) atan(x) asin(x) acos(x) erf(x) erfc(x) lgamma(x) tgamma(x) round(x)
		pow(x,y) hypot(x,y) atan2(x,y) fmod(x,y) fdim(x,y) 1/(1+exp(-x))`)
	specials := []float64{0, 1, -1, 2.5, -2.5, 1e30, -1e30, 1e-40, inf, -inf}
	types, targets := []string{"float", "double"}, []string{"gfx942", "gfx1100", "gfx1201"}
	if !testenv.Full() {
		functions, types, targets = []string{"exp(x)", "log(x)", "tanh(x)", "rsqrt(x)", "pow(x,y)"}, types[:1], targets[:1]
	}
	var source strings.Builder
	for i, f := range functions {
		for _, T := range types {
			fmt.Fprintf(&source, "kernel void %s_%d(global double *p) { p += 2 * get_local_id(0); %[1]s x = p[0], y = p[1]; p[0] = %[3]s; }\n", T, i, f)
		}
	}
	var pairs []float64
	for _, x := range specials {
		for _, y := range specials {
			pairs = append(pairs, x, y)
		}
	}
	for _, target := range targets {
		code := testenv.OpenCL(t, target, source.String())
		plain, stopping := &nanRig{uri: "vgpu://" + target, code: code}, &nanRig{uri: "vgpu://" + target + "?nan=stop", code: code}
		for i, f := range functions {
			for _, T := range types {
				results, _ := plain.run(t, fmt.Sprint(T, "_", i), len(pairs)/2, pairs...)
				var harmless []float64
				for at := 0; at < len(pairs); at += 2 {
					if !math.IsNaN(results[at]) {
						harmless = append(harmless, pairs[at:at+2]...)
					}
				}
				if _, fault := stopping.run(t, fmt.Sprint(T, "_", i), len(harmless)/2, harmless...); fault != nil {
					t.Errorf("%s: %s %s of %v: %v", target, T, f, harmless[2*fault.Site.WorkItem[0]:][:2], fault)
				}
			}
		}
	}
}
