package devicetest_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device/devicetest"
)

func Example() {
	test := func(t testing.TB) {
		t.Helper()
		dev := devicetest.Open(t, "local") // or "vgpu://gfx942?check=on"
		if _, err := dev.Allocate(t.Context(), 64, buffer.Params{Name: "forgotten"}); err != nil {
			t.Fatal(err)
		}
	}

	t := new(printingT)
	test(t)
	t.cleanup()
	// Output: the device-local buffer "forgotten" of 64 bytes was not closed; it was made at
}

// printingT stands in for a test here, and prints the first line of each error.
type printingT struct {
	testing.TB
	cleanup func()
}

func (*printingT) Helper()                  {}
func (*printingT) Context() context.Context { return context.Background() }
func (t *printingT) Cleanup(f func())       { t.cleanup = f }

func (*printingT) Errorf(format string, args ...any) {
	line, _, _ := strings.Cut(fmt.Sprintf(format, args...), "\n")
	fmt.Println(line)
}
