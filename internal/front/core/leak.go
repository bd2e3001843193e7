package core

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// origin is the call stack that made a resource.
type origin [24]uintptr

func callers() *origin {
	var o origin
	runtime.Callers(3, o[:]) // from the caller of Register
	return &o
}

// String lists the frames outside the front's internals.
func (o *origin) String() string {
	if o == nil {
		return ""
	}
	var b strings.Builder
	for frames, more := runtime.CallersFrames(o[:]), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if frame.File != "" && !strings.HasPrefix(frame.Function, "runtime.") && !strings.Contains(frame.Function, "/gohal/internal/") {
			fmt.Fprintf(&b, "%s\n\t%s:%d\n", frame.Function, frame.File, frame.Line)
		}
	}
	return b.String()
}

// Leak is an object that the application has not closed.
type Leak struct {
	Object, Stack string
}

// Leaks lists what the application has left open, oldest first.
func (d *Device) Leaks() []Leak {
	var leaks []Leak
	for _, r := range slices.Backward(d.open()) {
		if r.lifetime != Internal {
			leaks = append(leaks, Leak{Object: r.object.String(), Stack: r.origin.String()})
		}
	}
	return leaks
}
