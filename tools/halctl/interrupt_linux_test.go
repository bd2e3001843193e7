package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func runScale(ctx context.Context, stdout io.Writer, arg string) outcome {
	var stderr strings.Builder
	status := execute(ctx, []string{"-d", virtual, "run", kernels, "scale", "--groups", "1", "--group-size", "1", arg, "f32:2"}, stdout, &stderr)
	return outcome{status: status, stderr: stderr.String()}
}

func TestInterruptEndsTheWaitForAPipe(t *testing.T) {
	for _, form := range []string{"in:", "out:1xf32:"} {
		pipe := filepath.Join(t.TempDir(), "pipe")
		require.NoError(t, syscall.Mkfifo(pipe, 0o600))
		ctx, interrupt := context.WithCancel(t.Context())
		time.AfterFunc(300*time.Millisecond, interrupt)
		runScale(ctx, io.Discard, form+pipe).fails(t, exitFailure, "halctl: interrupted")

		// This releases the open that still waits.
		other, err := os.OpenFile(pipe, os.O_RDWR, 0)
		require.NoError(t, err)
		require.NoError(t, other.Close())
	}
}

// impatientReader interrupts the command once it has seen a number.
type impatientReader struct {
	seen      bytes.Buffer
	interrupt func()
}

func (r *impatientReader) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("0 0")) {
		r.interrupt()
	}
	return r.seen.Write(p)
}

func TestInterruptEndsALongPrint(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	stdout := &impatientReader{interrupt: interrupt}
	runScale(ctx, stdout, "out:100000xf32").fails(t, exitFailure, "halctl: interrupted")
	assert.Less(t, stdout.seen.Len(), 100000)
}
