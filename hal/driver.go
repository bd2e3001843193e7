package hal

import (
	"context"
	"maps"
	"slices"
)

// Driver finds and opens one family of devices. It is safe for concurrent use.
type Driver interface {
	// Devices lists what Open could be asked for, usable or not. If there is
	// nothing to list, the error says why.
	Devices(ctx context.Context, uri URI) ([]Listing, error)
	// Open opens the device that uri names. An option that the driver does
	// not know is an error.
	Open(ctx context.Context, uri URI) (Device, error)
}

// Diagnoser is a [Driver] that can examine the machine without opening a device.
type Diagnoser interface {
	// Diagnose reports what the device named by uri depends on, sound or not.
	Diagnose(ctx context.Context, uri URI) []Finding
}

// URI is a parsed device URI, "driver://path?key=value".
type URI struct {
	// Driver is the driver's name, in lower case.
	Driver string
	// Path selects among the driver's devices. Empty means the best one.
	Path string
	// Options holds the parameters, with keys in lower case.
	Options map[string]string
}

// String returns the URI in its canonical form, with the options sorted.
func (u URI) String() string {
	text, separator := u.Driver, "?"
	if u.Path != "" {
		text += "://" + u.Path
	}
	for _, key := range slices.Sorted(maps.Keys(u.Options)) {
		text, separator = text+separator+key+"="+u.Options[key], "&"
	}
	return text
}

// Listing is one device that a driver offers.
type Listing struct {
	// URI opens this device.
	URI string
	// Virtual is set for a simulated device.
	Virtual bool
	GPU     GPUInfo
	// Problem says why the device is present but cannot be opened, or is nil.
	Problem error
}

// Severity grades a [Finding].
type Severity string

// The severities.
const (
	// SeverityOK is a check that passed.
	SeverityOK Severity = "ok"
	// SeverityNote is something that may surprise but does not stop a device.
	SeverityNote Severity = "note"
	// SeverityProblem is something that stops a device from being used.
	SeverityProblem Severity = "problem"
)

// Finding is the result of one check of the machine.
type Finding struct {
	Severity Severity
	// Subject is what was examined, such as "/dev/kfd".
	Subject string
	// Detail is what was found.
	Detail string
	// Remedy is what to do about it. Every problem has one.
	Remedy string
}
