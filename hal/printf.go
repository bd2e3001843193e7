package hal

import (
	"fmt"
	"io"
)

// Printer is a [Device] with [CapPrintf]. What its kernels print has been written by the
// time that a signal after them is reached.
type Printer interface {
	// SetOutput replaces standard output as the writer. It is called before any executable is loaded.
	// Each printf is one call of Write, and calls do not overlap. Close returns the first
	// error of one, and gives up on one that blocks.
	SetOutput(io.Writer)
}

// Assertion is an assertion in a kernel that has failed.
type Assertion struct {
	// Text is the condition in HIP, and the message in Triton.
	Text     string
	File     string
	Line     int
	Function string
}

// String describes the failure in a line.
func (a Assertion) String() string {
	return fmt.Sprintf("%s:%d: %s: assertion failed: %s", a.File, a.Line, a.Function, a.Text)
}
