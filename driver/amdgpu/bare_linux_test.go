package amdgpu_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// bare is a driver's device with the probes loaded, and no front before it.
type bare struct {
	*testing.T
	ctx    context.Context
	dev    hal.Device
	probes hal.Executable
}

func openBare(t *testing.T, driver hal.Driver, uri hal.URI) *bare {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*rig.Patience)
	t.Cleanup(cancel)
	b := &bare{T: t, ctx: ctx, dev: closing(t, rig.Must(driver.Open(ctx, uri))(t))}
	b.probes = closing(t, b.load())
	return b
}

// onBare runs test on each platform's vgpu driver, with the options of a URI.
func onBare(t *testing.T, options string, test func(*bare, rig.Platform)) {
	t.Helper()
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		test(openBare(t, vgpu.New(), rig.Must(driver.ParseURI(p.URI(options)))(t)), p)
	})
}

func probesSource() hal.Source {
	return hal.Source{Data: bytes.NewReader(rig.Probes), Size: int64(len(rig.Probes))}
}

func (b *bare) load() hal.Executable { return rig.Must(b.dev.Load(b.ctx, probesSource()))(b) }

// pinned returns a vector of zeros in host memory, and the host's view of it.
func (b *bare) pinned() (hal.Buffer, []uint32) {
	memory := closing(b.T, rig.Must(b.dev.Allocate(hal.Allocation{Type: hal.HostPinned, Size: 4 * rig.Items}))(b))
	words := ffi.Array[uint32](uintptr(memory.Address()), rig.Items)
	clear(words)
	return memory, words
}

// command returns a dispatch of one workgroup of a probe. Its arguments are buffers, and then value if it takes one.
func (b *bare) command(kernel string, size, value uint32, buffers ...hal.Buffer) *hal.Command {
	f := rig.Must(b.probes.Function(kernel))(b)
	c := &hal.Command{
		Op: hal.OpDispatch, Function: f, Data: make([]byte, f.Info().ArgumentBytes),
		Launch: hal.Launch{Groups: [3]uint32{1, 1, 1}, Size: [3]uint32{size, 1, 1}, Dimensions: 1},
	}
	for i, param := range f.Info().Params {
		if i < len(buffers) {
			c.Bindings = append(c.Bindings, hal.Binding{Param: i, Range: whole(buffers[i])})
		} else {
			binary.LittleEndian.PutUint32(c.Data[param.Offset:], value)
		}
	}
	return c
}

func whole(b hal.Buffer) hal.Range {
	return hal.Range{Buffer: b, Address: b.Address(), Length: b.Size()}
}

// bareQueue counts its signals, and closes once: at the end of the test, if not before.
type bareQueue struct {
	hal.Queue
	b       *bare
	signals uint64
	close   func()
}

func (b *bare) queue(dedicated bool) *bareQueue {
	q := &bareQueue{Queue: rig.Must(b.dev.NewQueue(hal.QueueConfig{Dedicated: dedicated}))(b), b: b}
	q.close = sync.OnceFunc(func() { assert.NoError(b, q.Close()) })
	b.Cleanup(q.close)
	return q
}

// start submits a command, which may be nil, and a signal.
func (q *bareQueue) start(c *hal.Command) error {
	err := q.Submit(&hal.Submission{Command: c, Signal: true})
	if err == nil {
		q.signals++
	}
	return err
}

func (q *bareQueue) wait() error { return q.Semaphore().Wait(q.b.ctx, q.signals) }

// run submits a command, and returns how it ended.
func (q *bareQueue) run(c *hal.Command) error {
	require.NoError(q.b, q.start(c))
	return q.wait()
}

// adds checks that the queue runs the probe add or shallow, on memory from [bare.pinned].
func (q *bareQueue) adds(kernel string, memory hal.Buffer, words []uint32) {
	copy(words, rig.Ramp(0))
	require.NoError(q.b, q.run(q.b.command(kernel, rig.Items, 7, memory, memory)))
	require.Equal(q.b, rig.Ramp(7), words)
}

// hold starts a kernel, and returns the function that lets it end.
func (q *bareQueue) hold() (open func()) { return q.holdWith("hold") }

func (q *bareQueue) holdWith(kernel string) (open func()) {
	g := q.gate()
	require.NoError(q.b, q.start(q.b.command(kernel, 1, 0, g)))
	g.await()
	return g.open
}

// gate is the memory of the probe hold.
type gate struct {
	hal.Buffer
	b     *bare
	words []uint32
}

func (q *bareQueue) gate() gate {
	memory, words := q.b.pinned()
	q.b.Cleanup(q.close) // before the memory is freed
	return gate{memory, q.b, words}
}

// await returns once the kernel is running.
func (g gate) await() {
	require.Eventually(g.b, func() bool { return atomic.LoadUint32(&g.words[1]) == 1 }, rig.Patience, time.Millisecond)
}

func (g gate) open() { atomic.StoreUint32(&g.words[0], 1) }

// blockBytes is what ROCr takes from the kernel at a time.
const blockBytes = 2 << 20

// fill allocates the GPU's memory until less than a piece is left.
func (b *bare) fill(piece int64) (total int64, release func()) {
	var all []hal.Buffer
	for {
		memory, err := b.dev.Allocate(hal.Allocation{Size: piece})
		if err != nil {
			require.ErrorIs(b, err, hal.ErrOutOfMemory)
			break
		}
		all = append(all, memory)
	}
	release = sync.OnceFunc(func() {
		for _, memory := range all {
			assert.NoError(b, memory.Close())
		}
	})
	b.Cleanup(release)
	return piece * int64(len(all)), release
}

// room returns how much of the GPU's memory can be allocated, in pieces of that size.
func (b *bare) room(piece int64) int64 {
	total, release := b.fill(piece)
	release()
	return total
}

func (b *bare) fault(err error) *hal.FaultError {
	b.Helper()
	var fault *hal.FaultError
	require.ErrorAs(b, err, &fault)
	return fault
}
