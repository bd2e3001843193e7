//go:build linux

package kerneltest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device/devicetest"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/examples/kerneltest"
	"github.com/gohal/gohal/hal"
)

// Each runs its own machine code: the first three with wavefronts of 64, the others of 32.
var targets = []string{"gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201"}

// sample returns n values of both signs, and their ReLU as the CPU computes it.
func sample(n int) (values, want []float32) {
	for i := range n {
		v := float32(i%7) - 3.5
		values, want = append(values, v), append(want, max(v, 0))
	}
	return values, want
}

func TestReLU(t *testing.T) {
	for _, target := range targets {
		t.Run(target, func(t *testing.T) {
			t.Parallel() // Each device is a machine of its own.
			// Open also fails the test if something is left unclosed.
			dev := devicetest.Open(t, "vgpu://"+target+"?check=on")
			for _, n := range []int{1, 63, 64, 65, 1000} {
				values, want := sample(n)
				got, err := kerneltest.Apply(t.Context(), dev, "relu", values)
				require.NoError(t, err)
				assert.Equal(t, want, got)
			}
		})
	}
}

func TestResultsAloneMissAnOffByOne(t *testing.T) {
	values, want := sample(100)
	got, err := kerneltest.Apply(t.Context(), devicetest.Open(t, "vgpu://gfx942"), "relu_off_by_one", values)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestCheckingFindsAnOffByOne(t *testing.T) {
	for _, target := range targets {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			values, _ := sample(100)
			_, err := kerneltest.Apply(t.Context(), devicetest.Open(t, "vgpu://"+target+"?check=on"), "relu_off_by_one", values)
			t.Log(err)

			var fault *hal.FaultError
			require.ErrorAs(t, err, &fault)
			assert.Equal(t, hal.FaultCheck, fault.Kind)
			assert.Equal(t, "relu_off_by_one", fault.Site.Kernel)
			assert.Equal(t, uint32(100), fault.Site.Group[0]*128+fault.Site.WorkItem[0])
		})
	}
}

// squares returns n squares, and the steps between them: the odd numbers.
func squares(n int) (values, want []float32) {
	for i := range n {
		values, want = append(values, float32((i+1)*(i+1))), append(want, float32(2*i+1))
	}
	return values, want
}

func TestResultsAloneMissARace(t *testing.T) {
	values, want := squares(100)
	got, err := kerneltest.Apply(t.Context(), devicetest.Open(t, "vgpu://gfx942"), "steps_racy", values)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestCheckingFindsARace(t *testing.T) {
	for _, target := range targets {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			values, want := squares(100)
			dev := devicetest.Open(t, "vgpu://"+target+"?check=on")
			got, err := kerneltest.Apply(t.Context(), dev, "steps", values)
			require.NoError(t, err)
			assert.Equal(t, want, got)

			_, err = kerneltest.Apply(t.Context(), dev, "steps_racy", values)
			var fault *hal.FaultError
			require.ErrorAs(t, err, &fault)
			assert.Equal(t, hal.CheckRace, fault.Check)
			assert.Equal(t, "before", fault.Site.Frames[0].Function)
			assert.Equal(t, "steps_racy", fault.Earlier.Frames[0].Function)
		})
	}
}
