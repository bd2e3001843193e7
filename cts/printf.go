package cts

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/hal"
)

//go:generate go run ../internal/devtools/kernelgen -targets all -bundle -o kernels/printf.hipfb kernels/printf.cl -cl-std=CL2.0 -mcode-object-version=5

//go:embed kernels/printf.hipfb
var printfKernels string

var printfCases = topic("printf", inEveryForm([]testCase{
	{name: "complete-at-signal", run: printfIsComplete, needs: hal.CapPrintf, amdKernels: true},
}))

func printfIsComplete(c *env) {
	exe := own(c, must(c.dev.Load(c.ctx, embedded("printf.hipfb", printfKernels))))
	show := must(exe.FunctionContext(c.ctx, "show"))
	c.form.run(c, buffers{c.words(1, 2, 3, 4)}, func(e command.Encoder, b buffers) {
		for _, scale := range []float32{0.5, -1} {
			ok(e.Dispatch(c.ctx, show, command.Groups(2).Size(2), command.Buffer(b[0].ReadOnly()), command.Value(scale)))
		}
	})
	var want []string
	for i, value := range []string{"+0.50", "-1.00", "+1.00", "-2.00", "+1.50", "-3.00", "+2.00", "-4.00"} {
		want = append(want, fmt.Sprintf("value[0%d] = %s\n", i/2, value))
	}
	got := slices.Sorted(strings.Lines(c.printed.String()))
	expect(slices.Equal(got, want), "the kernels printed %q, and must have printed %q", got, want)
}
