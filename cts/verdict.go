package cts

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// breach ends a case. The checks in this file panic with one, so that a case
// reads as the program that it is, and attempt recovers it.
type breach struct {
	message string
	// trace holds the suite's lines that led there, innermost first.
	trace []string
}

func (b *breach) String() string { return b.message + "\n    at " + strings.Join(b.trace, " < ") }

func failf(format string, args ...any) {
	b := &breach{message: fmt.Sprintf(format, args...)}
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	self, more := frames.Next()
	for more {
		var frame runtime.Frame
		frame, more = frames.Next()
		if dir, file := path.Split(frame.File); dir == path.Dir(self.File)+"/" && frame.File != self.File && file != "runner.go" && file != "env.go" {
			b.trace = append(b.trace, fmt.Sprintf("%s:%d", file, frame.Line))
		}
	}
	panic(b)
}

// attempt runs f, and returns the breach or other panic that ended it, if any.
func attempt(f func()) (found *breach) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case *breach:
			found = value
		default:
			found = &breach{message: fmt.Sprintf("panic: %v", value), trace: []string{string(debug.Stack())}}
		}
	}()
	f()
	return nil
}

// during names the row of a table in any breach that f finds.
func during(row any, f func()) {
	if b := attempt(f); b != nil {
		b.message = fmt.Sprintf("%+v: %s", row, b.message)
		panic(b)
	}
}

func expect(holds bool, format string, args ...any) {
	if !holds {
		failf(format, args...)
	}
}

func ok(err error) { expect(err == nil, "unexpected error: %v", err) }

func must[T any](value T, err error) T {
	ok(err)
	return value
}

// errorOf keeps the error of a call that is expected to fail.
func errorOf[T any](_ T, err error) error { return err }

// refused checks that err matches one of the wanted errors.
func refused(err error, wanted ...error) {
	matches := slices.ContainsFunc(wanted, func(want error) bool { return errors.Is(err, want) })
	expect(matches, "got the error %v, want one that matches %q", err, wanted)
}

func equal[T any](what string, got, want T) {
	expect(reflect.DeepEqual(got, want), "%s: got %+v, want %+v", what, got, want)
}

// same compares long slices, and shows where they start to differ.
func same[T comparable](got, want []T) {
	equal("length", len(got), len(want))
	if slices.Equal(got, want) {
		return
	}
	first, wrong := 0, 0
	for i := range slices.Backward(got) {
		if got[i] != want[i] {
			first, wrong = i, wrong+1
		}
	}
	const shown = 8
	end := min(first+shown, len(got))
	failf("%d of %d elements differ; from index %d: got %v, want %v", wrong, len(got), first, got[first:end], want[first:end])
}
