package amdgpu

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
)

var _ hal.Printer = (*device)(nil)

// output is where all of a device's kernels print.
type output struct {
	// writer is nil for standard output.
	writer io.Writer
	// turn holds a token while a Write is in progress.
	turn    chan struct{}
	failure atomic.Pointer[error]
}

// SetOutput implements [hal.Printer].
func (d *device) SetOutput(w io.Writer) { d.output.writer = w }

// print writes text, and waits for that unless ctx ends. The writer is called on a
// goroutine of its own, so that one that blocks cannot keep a queue from closing.
func (o *output) print(ctx context.Context, text []byte) error {
	if err := ctx.Err(); err != nil || len(text) == 0 {
		return err
	}
	select {
	case o.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	result := make(chan error, 1)
	go func() {
		result <- o.write(text)
		<-o.turn
	}()
	select {
	case err := <-result:
		aql.RaceEdge() // Only the GPU orders this before the dispatch's signal.
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (o *output) write(text []byte) error {
	w := o.writer
	if w == nil {
		w = os.Stdout
	}
	_, err := w.Write(text)
	if err != nil {
		o.failure.CompareAndSwap(nil, &err)
	}
	return err
}

// close returns the writer's first error. It gives a Write that is in progress a moment to end.
func (o *output) close() error {
	const patience = time.Second
	select {
	case o.turn <- struct{}{}:
	case <-time.After(patience):
	}
	if failure := o.failure.Load(); failure != nil {
		return fmt.Errorf("writing what a kernel printed: %w", *failure)
	}
	return nil
}
