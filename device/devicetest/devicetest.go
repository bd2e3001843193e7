// Package devicetest opens devices for tests.
package devicetest

import (
	"errors"
	"testing"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

// Open opens the device at a URI, or ends the test. When the test is over, it
// fails it for each object that is still open, with the place that made it, and
// closes the device. If a fault has stopped the device, it logs its report.
func Open(t testing.TB, uri string, options ...device.Option) *device.Device {
	t.Helper()
	d, err := device.Open(t.Context(), uri, append([]device.Option{device.WithLeakTracking()}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if fault, ok := errors.AsType[*hal.FaultError](d.Err()); ok {
			t.Log("\n" + fault.Report())
		}
		for _, leak := range d.Leaks() {
			t.Errorf("%s was not closed; it was made at\n%s", leak.Object, leak.Stack)
		}
		if err := d.Close(); err != nil {
			t.Errorf("closing %s: %v", uri, err)
		}
	})
	return d
}
