package onnx

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/hal"
)

// The parts of a model, as protobuf encodes onnx.proto.
var (
	head     = "\x08\x06\x12\x07pytorch"
	graph    = "\x3a\x80\x80\x08" + strings.Repeat("\x42", 128<<10)
	standard = "\x42\x04\x0a\x00\x10\x0b"
	named    = "\x42\x0b\x0a\x07ai.onnx\x10\x15"
	vendor   = "\x42\x11\x0a\x0dcom.microsoft\x10\x01"
)

func TestOpset(t *testing.T) {
	for want, model := range map[int]string{11: head + graph + standard + vendor, 21: head + named + graph, 0: head + vendor} {
		got, err := Opset(strings.NewReader(model))
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestWhatIsNoModel(t *testing.T) {
	for _, text := range []string{
		"", head, head + graph[:1000], head + standard[:4], head + "\x3a", head + "\x3a" + strings.Repeat("\xff", 9) + "\x01",
		"version https://git-lfs.github.com/spec/v1\n", "<!DOCTYPE html>", "\x00\x00",
	} {
		_, err := Opset(strings.NewReader(text))
		assert.ErrorIs(t, err, hal.ErrMalformed, "%.40q", text)
	}
}
