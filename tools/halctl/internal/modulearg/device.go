package modulearg

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program"
	"github.com/gohal/gohal/tools/halctl/internal/element"
)

// Upload returns the value as the argument for a parameter. As in IREE, a null scalar is zero.
func (v Value) Upload(ctx context.Context, dev *device.Device, param program.Param) (program.Value, error) {
	switch {
	case v.Scalar:
		return scalarOf(v.Array), nil
	case v.IsNull() && param.Kind == program.KindScalar:
		return scalarOf(element.Array{Type: param.Type, Data: make([]byte, element.Width(param.Type))}), nil
	case v.IsNull():
		return nil, &hal.UnsupportedError{Feature: "(null) for anything but a scalar"}
	}
	b, err := device.Upload(ctx, dev, v.Data)
	if err != nil {
		return nil, err
	}
	return buffer.NewTensor(b, v.Type, v.Shape...)
}

func scalarOf(a element.Array) program.Scalar {
	switch a.Type {
	case hal.Int32:
		return program.ScalarOf(int32(binary.LittleEndian.Uint32(a.Data)))
	case hal.Int64:
		return program.ScalarOf(int64(binary.LittleEndian.Uint64(a.Data)))
	case hal.Float32:
		return program.ScalarOf(float32(a.Floats()[0]))
	}
	return program.ScalarOf(a.Floats()[0])
}

// Download copies a call's results to the host.
func Download(ctx context.Context, dev *device.Device, results program.Results) ([]Value, error) {
	values := make([]Value, len(results))
	for i, result := range results {
		switch result := result.(type) {
		case *buffer.Tensor:
			data, err := device.Download[byte](ctx, dev, result.Buffer())
			if err != nil {
				return nil, fmt.Errorf("result %d: %w", i, err)
			}
			values[i].Array = element.Array{Type: result.Type(), Shape: result.Shape(), Data: data}
		case program.Scalar:
			values[i] = Value{Array: element.Array{Type: result.Type(), Data: scalarBytes(result)}, Scalar: true}
		}
	}
	return values, nil
}

func scalarBytes(s program.Scalar) []byte {
	if s.Type().IsFloat() {
		return element.FromFloats(s.Type(), []float64{s.Float()}).Data
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(s.Int()))[:element.Width(s.Type())]
}
