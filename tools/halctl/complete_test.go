package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCompletionOffersURIsKeysAndKernels(t *testing.T) {
	const words, files = ":4", ":0" // cobra's directives
	for line, want := range map[string][]string{
		"-d vgpu://gfx9":                         {"vgpu://gfx90a", "vgpu://gfx942", "vgpu://gfx950", words},
		"devices --device lo":                    {"local", "locked", words},
		"-d " + virtual + " query hal.gpu.0::sh": {"hal.gpu.0::shader_engines", words},
		"-d locked query hal":                    {words},
		"run ":                                   {files},
		"run " + kernels + " sca":                {"scalars", "scale", words},
		"run no-such-file ":                      {words},
		"run " + kernels + " scale ":             {files},
		"inspect " + kernels + " --kernel m":     {"matmul", words},
		"inspect " + kernels + " --target gfx11": {"gfx1100", words},
		"run " + kernels + " scale ex":           {"expect:", ":6"}, // with no space after it
		"run " + kernels + " scale in:":          {files},
		"run-module --module=../../program/testdata/types.vmfb --function s": {"scalars", "subtract", words},
		"compile ":          {"onnx", "mlir", "mlirbc", ":8"}, // files of those kinds
		"inspect --kernel ": {words},
	} {
		offered := halctl(t, append([]string{"__complete"}, strings.Split(line, " ")...)...).ok(t)
		assert.Equal(t, want, strings.Fields(offered), line)
	}
}
