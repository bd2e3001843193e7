//go:build linux

package sim_test

import (
	"os"
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/amd/kfd"
)

func TestTheKernelLeavesCoreDumpsToTheRuntime(t *testing.T) {
	r := newRig(t, gpus("gfx90a"))
	assert.Zero(t, must(r, &kfd.RuntimeEnableArgs{Mode: kfd.RuntimeEnableMode}).Capabilities)
	first := r.queue(0)
	r.queue(0)

	var pin runtime.Pinner
	defer pin.Unpin()
	entries := make([]kfd.QueueSnapshot, 2)
	args := kfd.DebugTrapArgs{
		PID: uint32(os.Getpid()), Operation: kfd.DebugQueueSnapshot,
		Buffer: kfd.Address(&pin, entries), Count: 1, EntrySize: uint32(unsafe.Sizeof(entries[0])),
	}
	assert.EqualValues(t, 2, must(r, &args).Count)
	assert.Equal(t, []kfd.QueueSnapshot{{GPUID: r.gpus[0].id, RingBase: first.args.RingBase, RingSize: first.args.RingSize}, {}}, entries)

	args.Operation = 2
	assert.ErrorIs(t, try(r, &args), syscall.EINVAL)
	assert.ErrorIs(t, try(r, &kfd.DebugTrapArgs{Operation: kfd.DebugDisable}), syscall.ESRCH)
}
