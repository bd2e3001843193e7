package amdgpu_test

import (
	"bytes"
	"context"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/sim"
)

// library returns a file of code objects that are loaded one by one.
func library(t *testing.T, objects ...[]byte) []byte {
	t.Helper()
	var bundles [][]byte
	for _, object := range objects {
		bundles = append(bundles, cot.Bundle(t, cot.HIPEntry("gfx942", object)))
	}
	return cot.HostLibrary(t, bundles...)
}

// inBackground starts a call, and returns the way to wait for its error.
func inBackground[T any](call func() (T, error)) (wait func() error) {
	ended := make(chan error, 1)
	go func() {
		_, err := call()
		ended <- err
	}()
	return func() error { return <-ended }
}

// loadWatcher counts a runtime's modules. It can also make the next queue run nothing, so that
// the constructor on it never ends.
type loadWatcher struct {
	hsa.Runtime
	loaded   atomic.Int64
	stopNext atomic.Bool
	stuck    chan struct{}
}

type (
	countedModule struct {
		hsa.Module
		loaded *atomic.Int64
	}
	stoppedQueue struct {
		hsa.Queue
		stuck chan<- struct{}
	}
)

func watchLoads(t *testing.T) (*rig.Rig, *loadWatcher) {
	t.Helper()
	w := &loadWatcher{stuck: make(chan struct{}, 1)}
	driver := driverOn(newMachine(t, gpusOf("gfx942")), func(r hsa.Runtime) hsa.Runtime {
		w.Runtime = r
		return w
	})
	return rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), driver, nativeURI))(t))), w
}

func (w *loadWatcher) Load(gpu int, image []byte) (hsa.Module, error) {
	m, err := w.Runtime.Load(gpu, image)
	if err != nil {
		return nil, err
	}
	w.loaded.Add(1)
	return countedModule{m, &w.loaded}, nil
}

func (m countedModule) Close() error {
	defer m.loaded.Add(-1)
	return m.Module.Close()
}

func (w *loadWatcher) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	q, err := w.Runtime.NewQueue(config)
	if err == nil && w.stopNext.Swap(false) {
		return stoppedQueue{q, w.stuck}, nil
	}
	return q, err
}

func (q stoppedQueue) Doorbell(uint64) { q.stuck <- struct{}{} }

func TestOnlyThoseWhoNeedAModuleWaitForItsConstructor(t *testing.T) {
	r, w := watchLoads(t)
	exe := rig.Must(r.Dev.Load(r.Ctx, executable.Bytes(library(t, cot.Features(t, "gfx942"), cot.Saxpy(t, "gfx942")))))(t)
	ctx, cancel := context.WithCancel(r.Ctx)
	w.stopNext.Store(true)
	first := inBackground(func() (*executable.Function, error) { return exe.FunctionContext(ctx, "globals") })
	<-w.stuck
	sameKernel := inBackground(func() (*executable.Function, error) { return exe.Function("globals") })
	variable := inBackground(func() (*buffer.Buffer, error) { return exe.GlobalContext(r.Ctx, "constructed", 0) })

	assert.Equal(t, "saxpy", rig.Must(exe.FunctionContext(r.Ctx, "saxpy"))(t).Name())
	assert.Contains(t, rig.Must(exe.NamesContext(r.Ctx))(t), "reverse")
	brief, stop := context.WithTimeout(r.Ctx, 10*time.Millisecond)
	defer stop()
	_, err := exe.FunctionContext(brief, "reverse")
	assert.ErrorIs(t, err, context.DeadlineExceeded)

	cancel()
	assert.ErrorIs(t, first(), context.Canceled)
	require.NoError(t, sameKernel())
	require.NoError(t, variable())
	assert.Equal(t, []uint32{7}, r.Read(r.Stream(), rig.Must(exe.Global("constructed", 0))(t)))
}

func TestACancelledLoadStopsItsConstructorAndLeavesNothing(t *testing.T) {
	r, w := watchLoads(t)
	before := w.loaded.Load()
	ctx, cancel := context.WithCancel(r.Ctx)
	w.stopNext.Store(true)
	load := inBackground(func() (*executable.Executable, error) {
		return r.Dev.Load(ctx, executable.Bytes(cot.Features(t, "gfx942")))
	})
	<-w.stuck
	cancel()
	assert.ErrorIs(t, load(), context.Canceled)
	require.Eventually(t, func() bool { return w.loaded.Load() == before }, rig.Patience, time.Millisecond)
	r.Works()
}

func TestATransferBehindAKernelLoadsNoCode(t *testing.T) {
	r, w := watchLoads(t)
	loaded, s := w.loaded.Load(), r.Stream()
	gate := r.Hold(s)
	r.OK(s.Fill(r.Ctx, r.Allocate(4, buffer.Params{}), command.Repeat(uint8(1))))
	gate.Open()
	r.OK(s.Sync(r.Ctx))
	assert.Equal(t, loaded, w.loaded.Load())
}

func TestCloseUnloadsAtOnceWithItsGlobals(t *testing.T) {
	r, w := watchLoads(t)
	before := w.loaded.Load()
	exe := rig.Must(r.Dev.Load(r.Ctx, executable.Bytes(library(t, cot.Features(t, "gfx942"), cot.Saxpy(t, "gfx942")))))(t)
	var group sync.WaitGroup
	var tables [8]*buffer.Buffer
	for i := range tables {
		group.Go(func() {
			var err error
			tables[i], err = exe.GlobalContext(r.Ctx, "table", 0)
			assert.NoError(t, err)
		})
	}
	group.Wait()
	assert.Equal(t, before+1, w.loaded.Load(), "the module is loaded once")
	require.NoError(t, exe.Close())
	assert.Equal(t, before, w.loaded.Load())
	for _, table := range tables {
		_, err := table.Address()
		assert.ErrorIs(t, err, hal.ErrClosed)
	}
}

// slowFile can hold one read back.
type slowFile struct {
	io.ReaderAt
	holdNext      atomic.Bool
	reads         atomic.Int64
	held, release chan struct{}
}

func newSlowFile(data []byte) (*slowFile, executable.Source) {
	f := &slowFile{ReaderAt: bytes.NewReader(data), held: make(chan struct{}), release: make(chan struct{})}
	return f, executable.Reader("slow", f, int64(len(data)))
}

func (f *slowFile) ReadAt(p []byte, offset int64) (int, error) {
	f.reads.Add(1)
	if f.holdNext.Swap(false) {
		close(f.held)
		<-f.release
	}
	return f.ReaderAt.ReadAt(p, offset)
}

func TestNobodyWaitsForAnothersRead(t *testing.T) {
	r, w := watchLoads(t)
	before := w.loaded.Load()
	file, source := newSlowFile(library(t, cot.Features(t, "gfx942"), cot.Saxpy(t, "gfx942"), cot.Echo(t, "gfx942")))
	exe := rig.Must(r.Dev.Load(r.Ctx, source))(t)
	rig.Must(exe.Function("globals"))(t)
	file.holdNext.Store(true)
	search := inBackground(func() (*executable.Function, error) { return exe.Function("echo") })
	<-file.held

	assert.Equal(t, "reverse", rig.Must(exe.FunctionContext(r.Ctx, "reverse"))(t).Name())
	require.NoError(t, exe.Close())
	reads := file.reads.Load()
	close(file.release)
	assert.ErrorIs(t, search(), hal.ErrClosed)
	assert.Equal(t, reads, file.reads.Load(), "no read starts after Close")
	require.Eventually(t, func() bool { return w.loaded.Load() == before }, rig.Patience, time.Millisecond)
}

func TestLoadHonoursItsContextDuringARead(t *testing.T) {
	r := rig.Open(t, "vgpu://gfx942?runtime=native")
	file, source := newSlowFile(cot.Saxpy(t, "gfx942"))
	defer close(file.release)
	ctx, cancel := context.WithCancel(r.Ctx)
	file.holdNext.Store(true)
	load := inBackground(func() (*executable.Executable, error) { return r.Dev.Load(ctx, source) })
	<-file.held
	cancel()
	assert.ErrorIs(t, load(), context.Canceled)
	r.Works()
}

func TestCodeTakesCachedMemoryBack(t *testing.T) {
	features, saxpy := cot.Features(t, "gfx942"), cot.Saxpy(t, "gfx942")
	for _, call := range []string{"Load", "Function", "Global"} {
		t.Run(call, func(t *testing.T) {
			const vram = 64 << 20
			machine := newMachine(t, sim.Config{GPUs: []sim.GPU{{Target: "gfx942", VRAM: vram}}})
			r := rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), driverOn(machine, nil), nativeURI))(t)))
			exe := rig.Must(r.Dev.Load(r.Ctx, executable.Bytes(library(t, features, saxpy))))(t)
			cached := r.Allocate(16<<20, buffer.Params{})
			r.Allocate(int64(vram-machine.Stats().Live.VRAM), buffer.Params{Flags: hal.Shareable})
			r.OK(cached.Close())
			require.EqualValues(t, vram, machine.Stats().Live.VRAM)
			switch call {
			case "Load":
				rig.Must(r.Dev.Load(r.Ctx, executable.Bytes(saxpy)))(t)
			case "Function":
				rig.Must(exe.Function("saxpy"))(t)
			case "Global":
				rig.Must(exe.Global("table", 0))(t)
			}
		})
	}
}
