package program_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program"
)

func TestScalars(t *testing.T) {
	for _, test := range []struct {
		scalar  program.Scalar
		element hal.ElementType
		integer int64
		float   float64
		text    string
	}{
		{program.ScalarOf[int32](-5), hal.Int32, -5, -5, "-5"},
		{program.ScalarOf[int64](1<<53 + 1), hal.Int64, 1<<53 + 1, 1 << 53, "9007199254740993"},
		{program.ScalarOf[float32](-2.1), hal.Float32, -2, float64(float32(-2.1)), "-2.1"},
		{program.ScalarOf(2.1), hal.Float64, 2, 2.1, "2.1"},
	} {
		assert.Equal(t, test.element, test.scalar.Type())
		assert.Empty(t, test.scalar.Shape())
		assert.Equal(t, test.integer, test.scalar.Int())
		assert.Equal(t, test.float, test.scalar.Float())
		assert.Equal(t, test.text, test.scalar.String())
	}
}

func TestResultsByKind(t *testing.T) {
	scalar, tensor := program.ScalarOf[int32](7), newSession(t, "local").tensor("f32=1")
	results := program.Results{scalar, tensor}
	assert.Equal(t, scalar, results.Scalar(0))
	assert.Same(t, tensor, results.Tensor(1))
	for _, i := range []int{-1, 2} {
		assert.Zero(t, results.Scalar(i))
		assert.Nil(t, results.Tensor(i))
	}
	assert.Nil(t, results.Tensor(0))
	assert.Zero(t, results.Scalar(1))
}
