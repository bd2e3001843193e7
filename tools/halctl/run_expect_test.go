package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExpectInPlace(t *testing.T) {
	want := writeArray(t, []float64{2, 4, 6, 8.001}, 2, 2)
	scale := func(flags ...string) outcome {
		return runKernel(t, "scale", 4, append(flags, "inout:2x2xf32=1,2,3,4:expect:"+want, "f32:2")...)
	}
	got := scale()
	got.fails(t, exitFailure, "argument 0", "1 of 4 elements differ")
	assert.Equal(t, `# argument 0 (x): 2x2xf32
1 of 4 elements differ (atol 1e-05, rtol 1.3e-06)
INDEX  GOT  WANT   ERROR
[1,1]  8    8.001  0.001
`, got.stdout)
	assert.Contains(t, scale("--atol", "0.002").ok(t), "4 of 4 elements match (atol 0.002, rtol 1.3e-06); the largest error is 0.001\n")
	scale("--rtol", "2e-4").ok(t)
	scale("--rtol", "1e-4").fails(t, exitFailure, "differ")
}

func TestExpectNoticesWhatWasNeverWritten(t *testing.T) {
	// With k = 0 the product is all zeros, and only the first m rows are written.
	product := func(m string, flags ...string) outcome {
		return halctl(t, append(flags, "-d", virtual, "run", kernels, "matmul", "--groups", "1", "null", "null", "expect:2x1xf32=0", "u32:"+m, "u32:1", "u32:0")...)
	}
	product("2").ok(t)
	assert.Contains(t, product("1").stdout, "1 of those may never have been written")
	got := product("1", "--json")
	got.fails(t, exitFailure, "1 of 2 elements differ")
	assert.JSONEq(t, `{"device": "vgpu://gfx942", "kernel": "matmul", "outputs": [
		{"argument": 2, "name": "c", "type": "f32", "shape": [2, 1], "file": "", "values": [], "comparison": {
			"atol": 1e-5, "rtol": 1.3e-6, "elements": 2, "differing": 1, "unchanged": 1, "largest_error": "+Inf",
			"worst": [{"index": [1, 0], "got": "NaN", "want": 0, "error": "+Inf"}]}}]}`, got.stdout)
}

func TestAToleranceNeedsFloatsToCompare(t *testing.T) {
	runKernel(t, "reverse", 2, "inout:u32=1,2:expect:u32=2,1", "lds:8", "null").ok(t)
	runKernel(t, "reverse", 2, "inout:u32=1,2:expect:u32=2,1", "lds:8", "null", "--atol", "1").fails(t, exitUsage, "integers are compared exactly")
}
