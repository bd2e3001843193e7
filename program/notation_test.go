package program_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program"
)

// The tests write a tensor as IREE's tools do, "2x2xf32=1 2 3 4", and a bare scalar as
// "i32:5". A comma and a space separate values.

var typeNames = map[hal.ElementType]string{
	hal.Bool: "i1", hal.Signless8: "i8", hal.Signless16: "i16", hal.Signless32: "i32", hal.Signless64: "i64",
	hal.Int8: "si8", hal.Int16: "si16", hal.Int32: "si32", hal.Uint8: "ui8",
	hal.BFloat16: "bf16", hal.Float16: "f16", hal.Float32: "f32", hal.Float64: "f64",
}

func (s *session) values(text string) (values []program.Value) {
	s.Helper()
	for item := range strings.SplitSeq(text, ", ") {
		if kind, number, isScalar := strings.Cut(item, ":"); isScalar {
			values = append(values, s.scalar(kind, number))
		} else if item != "" {
			values = append(values, s.tensor(item))
		}
	}
	return values
}

func (s *session) number(text string) float64 {
	s.Helper()
	x, err := strconv.ParseFloat(text, 64)
	require.NoError(s, err)
	return x
}

func (s *session) scalar(kind, number string) program.Scalar {
	s.Helper()
	x := s.number(number)
	scalar, known := map[string]program.Scalar{
		"i32": program.ScalarOf(int32(x)), "i64": program.ScalarOf(int64(x)),
		"f32": program.ScalarOf(float32(x)), "f64": program.ScalarOf(x),
	}[kind]
	require.True(s, known, kind)
	return scalar
}

func (s *session) tensor(text string) *buffer.Tensor {
	s.Helper()
	head, body, _ := strings.Cut(text, "=")
	parts := strings.Split(head, "x")
	shape := make([]int, len(parts)-1)
	for i := range shape {
		shape[i] = int(s.number(parts[i]))
	}
	var element hal.ElementType
	for candidate, name := range typeNames {
		if name == parts[len(shape)] {
			element = candidate
		}
	}
	t, err := s.dev.AllocateTensor(s.ctx, element, shape...)
	require.NoError(s, err, text)
	s.closeLater(t)
	data := s.encode(element, body)
	require.Len(s, data, int(t.Buffer().Len()), text)
	require.NoError(s, device.Write(s.ctx, s.stream, t.Buffer(), data))
	require.NoError(s, s.stream.Sync(s.ctx))
	return t
}

func (s *session) encode(element hal.ElementType, numbers string) (data []byte) {
	s.Helper()
	for _, text := range strings.Fields(numbers) {
		x := s.number(text)
		if element.IsFloat() {
			encoded, err := buffer.EncodeFloats(element, []float64{x})
			require.NoError(s, err)
			data = append(data, encoded...)
		} else {
			data = append(data, binary.LittleEndian.AppendUint64(nil, uint64(int64(x)))[:element.Bits()/8]...)
		}
	}
	return data
}

func (s *session) format(values ...program.Value) string {
	s.Helper()
	items := make([]string, len(values))
	for i, value := range values {
		switch value := value.(type) {
		case *buffer.Tensor:
			items[i] = s.formatTensor(value)
		case program.Scalar:
			if bits := value.Type().Bits(); value.Type().IsFloat() {
				items[i] = fmt.Sprintf("f%d:%v", bits, value.Float())
			} else {
				items[i] = fmt.Sprintf("i%d:%d", bits, value.Int())
			}
		}
	}
	return strings.Join(items, ", ")
}

func (s *session) formatTensor(t *buffer.Tensor) string {
	s.Helper()
	data := make([]byte, t.Buffer().Len())
	require.NoError(s, device.Read(s.ctx, s.stream, t.Buffer(), data))
	var head string
	for _, extent := range t.Shape() {
		head += strconv.Itoa(extent) + "x"
	}
	var numbers []string
	for bytes := range slices.Chunk(data, t.Type().Bits()/8) {
		if t.Type().IsFloat() {
			x, err := buffer.DecodeFloats[float64](t.Type(), bytes)
			require.NoError(s, err)
			numbers = append(numbers, fmt.Sprint(x[0]))
		} else {
			// Shifting down from the high bytes extends the sign.
			padding := make([]byte, 8-len(bytes))
			numbers = append(numbers, fmt.Sprint(int64(binary.LittleEndian.Uint64(append(padding, bytes...)))>>(8*len(padding))))
		}
	}
	return head + typeNames[t.Type()] + "=" + strings.Join(numbers, " ")
}
