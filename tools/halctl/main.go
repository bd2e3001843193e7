// Halctl lists, examines, tests and measures devices, and runs kernels and models on them.
//
// Usage:
//
//	halctl [-d URI] [--json] COMMAND
//
// The commands are devices, query, doctor, inspect, run, compile, run-module, cts, bench, report
// and completion. docs/halctl.md is the reference.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal cancels the work, and a second one ends the process.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}
