package vm

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/gohal/gohal/hal"
)

// maxShownFrames keeps the text of a runaway recursion short.
const maxShownFrames = 16

// Error is the failure of a running program.
type Error struct {
	Err error
	// Stack starts with the innermost function.
	Stack []Frame
}

// Frame is a place in a program.
type Frame struct {
	// Function is "module.name", or "module@index" if the file does not name it.
	Function string
	// Offset counts the bytes of the function's code before the instruction.
	Offset int
	// Location is "file:line:column", or "" if the file does not say.
	Location string
}

// Error returns the text of Err, and then a line for each frame.
func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString(e.Err.Error())
	for i, f := range e.Stack {
		if i == maxShownFrames {
			fmt.Fprintf(&b, "\n\tand %d more", len(e.Stack)-i)
			break
		}
		fmt.Fprintf(&b, "\n\tat %s+%#x", f.Function, f.Offset)
		if f.Location != "" {
			fmt.Fprintf(&b, " (%s)", f.Location)
		}
	}
	return b.String()
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// Failure is what a program reports with vm.fail.
type Failure struct {
	// Code is one of IREE's status codes.
	Code    int32
	Message string
}

// statuses holds IREE's status codes, each with the nearest sentinel if one is near.
var statuses = map[int32]struct {
	name     string
	sentinel error
}{
	1:  {"cancelled", context.Canceled},
	2:  {"unknown error", nil},
	3:  {"invalid argument", hal.ErrInvalidArgument},
	4:  {"deadline exceeded", context.DeadlineExceeded},
	5:  {"not found", hal.ErrNotFound},
	6:  {"already exists", hal.ErrState},
	7:  {"permission denied", hal.ErrPermission},
	8:  {"resource exhausted", hal.ErrOutOfMemory},
	9:  {"failed precondition", hal.ErrState},
	10: {"aborted", nil},
	11: {"out of range", hal.ErrOutOfRange},
	12: {"unimplemented", hal.ErrUnsupported},
	13: {"internal error", nil},
	14: {"unavailable", hal.ErrUnsupported},
	15: {"data loss", hal.ErrMalformed},
	16: {"unauthenticated", hal.ErrPermission},
	18: {"incompatible", hal.ErrIncompatible},
}

// Error returns the name of the code, and the message.
func (f *Failure) Error() string {
	name := statuses[f.Code].name
	if name == "" {
		name = fmt.Sprintf("status %d", f.Code)
	}
	if f.Message == "" {
		return name
	}
	return name + ": " + f.Message
}

// Unwrap returns the sentinel that is nearest to the code, or else [hal.ErrState].
func (f *Failure) Unwrap() error { return cmp.Or(statuses[f.Code].sentinel, hal.ErrState) }
