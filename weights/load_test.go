package weights_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/semaphore"
	"github.com/gohal/gohal/weights"
)

const patience = 20 * time.Second

var errDisk = errors.New("the disk is on fire")

// watchedFS counts its open files, and lets a test delay or fail their reads.
type watchedFS struct {
	fs.FS
	open       atomic.Int64
	beforeRead func(offset int64) error
}

func (w *watchedFS) Open(name string) (fs.File, error) {
	f, err := w.FS.Open(name)
	if _, isFolder := f.(fs.ReadDirFile); err != nil || isFolder {
		return f, err
	}
	w.open.Add(1)
	return watchedFile{f, w}, nil
}

type watchedFile struct {
	fs.File
	fs *watchedFS
}

func (f watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.fs.beforeRead != nil {
		if err := f.fs.beforeRead(offset); err != nil {
			return 0, err
		}
	}
	return f.File.(io.ReaderAt).ReadAt(p, offset)
}

func (f watchedFile) Close() error {
	f.fs.open.Add(-1)
	return f.File.Close()
}

func openWatched(t *testing.T, tensors ...tensor) (*weights.File, *watchedFS) {
	t.Helper()
	files := &watchedFS{FS: folder{"w": safetensors(tensors...)}.fs()}
	f, err := weights.OpenFS(files, "w")
	require.NoError(t, err)
	return f, files
}

func eventuallyZero(t *testing.T, count func() int64, what string) {
	t.Helper()
	assert.Eventually(t, func() bool { return count() == 0 }, patience, time.Millisecond, what)
}

func inUse(s *device.Stream) int64 { return s.Device().MemoryStats().GPUs[s.GPU()].InUse }

var small, medium = byteTensor("small", noise(100)), byteTensor("medium", noise(100_000))

func TestALoadTakesItsTurnAndOutlivesItsFile(t *testing.T) {
	onEachDevice(t, func(t *testing.T, s *device.Stream) {
		f, files := openWatched(t, small, medium)
		gate := semaphore.New(0)
		files.beforeRead = func(int64) error {
			value, _ := gate.Value()
			assert.NotZero(t, value, "a read came before the stream's earlier work")
			assert.NotZero(t, files.open.Load(), "a read came after the file was closed")
			return nil
		}
		require.NoError(t, s.Wait(t.Context(), gate.At(1)))
		ctx, cancel := context.WithCancel(t.Context())
		got, err := f.Load(ctx, s, "medium")
		require.NoError(t, err)
		cancel()
		require.NoError(t, f.Close())
		_, err = f.Load(t.Context(), s, "medium")
		assert.ErrorIs(t, err, hal.ErrClosed)

		require.NoError(t, gate.Signal(1))
		checkLoaded(t, s, medium, got)
		assert.NoError(t, got.Close())
		eventuallyZero(t, files.open.Load, "open files")
	})
}

func TestALoadThatNeverRunsLetsGoOfItsFile(t *testing.T) {
	s, gate := newStream(t, "local"), semaphore.New(0)
	f, files := openWatched(t, small)
	require.NoError(t, s.Wait(t.Context(), gate.At(1)))
	got, err := f.Load(t.Context(), s, "small")
	require.NoError(t, err)
	require.NoError(t, errors.Join(f.Close(), got.Close()))
	gate.Fail(errDisk)
	eventuallyZero(t, files.open.Load, "open files")

	_, err = open(t, writeFile(t, safetensors(small))).LoadAll(t.Context(), s, weights.LoadOptions{})
	assert.ErrorIs(t, err, errDisk)
}

func TestLoadAllTakesItsTurnAndOutlivesItsFile(t *testing.T) {
	onEachDevice(t, func(t *testing.T, s *device.Stream) {
		f := open(t, writeFile(t, safetensors(small, medium)))
		var earlierWorkEnded atomic.Bool
		require.NoError(t, s.Call(t.Context(), func(context.Context) error {
			time.Sleep(10 * time.Millisecond)
			earlierWorkEnded.Store(true)
			return nil
		}))
		set, err := f.LoadAll(t.Context(), s, weights.LoadOptions{Progress: func(_, _ int64) {
			assert.True(t, earlierWorkEnded.Load())
			assert.NoError(t, f.Close())
		}})
		require.NoError(t, err)
		checkLoaded(t, s, small, set["small"])
		checkLoaded(t, s, medium, set["medium"])

		assert.NoError(t, set["medium"].Close())
		assert.EqualValues(t, len(small.data), inUse(s), "closing one tensor frees it")
		assert.NoError(t, set.Close())
		assert.NoError(t, set.Close())
	})
}

func TestTensorsGoToTheStreamsGPU(t *testing.T) {
	dev := newStream(t, "vgpu://gfx942?gpus=2").Device()
	s, err := dev.NewStream(device.OnGPU(1))
	require.NoError(t, err)
	f, _ := openWatched(t, small, medium)
	set, err := f.LoadAll(t.Context(), s, weights.LoadOptions{})
	require.NoError(t, err)
	set["again"], err = f.Load(t.Context(), s, "medium")
	require.NoError(t, err)
	for name, want := range map[string]tensor{"small": small, "medium": medium, "again": medium} {
		assert.Equal(t, 1, set[name].Buffer().Params().GPU)
		checkLoaded(t, s, want, set[name])
	}
	assert.NoError(t, errors.Join(set.Close(), s.Close()))
}

func TestNamesChooseTheTensors(t *testing.T) {
	s := newStream(t, "local")
	f, _ := openWatched(t, tensorA, tensorB, tensorC)
	set, err := f.LoadAll(t.Context(), s, weights.LoadOptions{Names: []string{"c", "a", "c"}})
	require.NoError(t, err)
	assert.Len(t, set, 2)
	checkLoaded(t, s, tensorA, set["a"])
	checkLoaded(t, s, tensorC, set["c"])
	assert.NoError(t, set.Close())

	set, err = f.LoadAll(t.Context(), s, weights.LoadOptions{Names: []string{}})
	require.NoError(t, err)
	assert.Empty(t, set)

	_, err = f.LoadAll(t.Context(), s, weights.LoadOptions{Names: []string{"a", "d"}})
	assert.ErrorIs(t, err, hal.ErrNotFound)
	assert.ErrorContains(t, err, `"d"`)
}

func TestManyTinyTensorsArriveExactly(t *testing.T) {
	tensors := make([]tensor, 1000)
	for i := range tensors {
		tensors[i] = byteTensor(fmt.Sprint(i), noise(i))
	}
	f, _ := openWatched(t, tensors...)
	checkFile(t, f, tensors...)
}

func TestProgressRisesWithinATensor(t *testing.T) {
	const size = 20 << 20
	f, _ := openWatched(t, small, byteTensor("huge", make([]byte, size)))
	var reports []int64
	set, err := f.LoadAll(t.Context(), newStream(t, "local"), weights.LoadOptions{Progress: func(done, total int64) {
		assert.EqualValues(t, size+100, total)
		reports = append(reports, done)
	}})
	require.NoError(t, err)
	assert.NoError(t, set.Close())
	require.Greater(t, len(reports), 4)
	assert.IsIncreasing(t, reports)
	assert.Equal(t, []int64{0, size + 100}, []int64{reports[0], reports[len(reports)-1]})
}

func TestAFileThatShrinksIsNamedAndNothingLeaks(t *testing.T) {
	for _, last := range []tensor{small, medium} {
		onEachDevice(t, func(t *testing.T, s *device.Stream) {
			data := safetensors(tensorA, byteTensor("first", noise(70_000)), last)
			path := writeFile(t, data)
			f := open(t, path)
			require.NoError(t, os.Truncate(path, int64(len(data)-10)))
			_, err := f.LoadAll(t.Context(), s, weights.LoadOptions{})
			assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
			assert.ErrorContains(t, err, `"`+last.name+`"`)
			assert.ErrorContains(t, err, fmt.Sprintf("had %d bytes when it was opened", len(data)))
			assert.Zero(t, inUse(s))
			require.NoError(t, s.Sync(t.Context()), "the stream can still be used")

			r, err := f.Reader(last.name)
			require.NoError(t, err)
			_, err = io.ReadAll(r)
			assert.ErrorIs(t, err, io.ErrUnexpectedEOF)

			got, err := f.Load(t.Context(), s, last.name)
			if err == nil { // It may or may not have been read yet.
				err = s.Sync(t.Context())
			}
			assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
			assert.NoError(t, got.Close())
		})
	}
}

func TestAReadThatFailsEndsTheLoad(t *testing.T) {
	s := newStream(t, "local")
	f, files := openWatched(t, small, byteTensor("huge", make([]byte, 40<<20)))
	files.beforeRead = func(offset int64) error {
		assert.Less(t, offset, int64(30<<20), "the load went on")
		if offset>>20 == 4 {
			return errDisk
		}
		return nil
	}
	_, err := f.LoadAll(t.Context(), s, weights.LoadOptions{})
	assert.ErrorIs(t, err, errDisk)
	assert.ErrorContains(t, err, `"huge"`)
	assert.Zero(t, inUse(s))
}

func TestACancelledLoadReturnsWhileAReadHangs(t *testing.T) {
	onEachDevice(t, func(t *testing.T, s *device.Stream) {
		f, files := openWatched(t, small, medium)
		ctx, cancel := context.WithCancel(t.Context())
		hung := make(chan struct{})
		files.beforeRead = func(int64) error {
			cancel()
			<-hung
			return nil
		}
		_, err := f.LoadAll(ctx, s, weights.LoadOptions{Names: []string{"medium"}})
		assert.ErrorIs(t, err, context.Canceled)
		_, err = f.Load(ctx, s, "small")
		assert.ErrorIs(t, err, context.Canceled)
		assert.NoError(t, s.Sync(t.Context()))

		assert.NoError(t, f.Close())
		assert.NotZero(t, files.open.Load(), "the file was closed under a read")
		close(hung)
		eventuallyZero(t, files.open.Load, "open files")
		eventuallyZero(t, func() int64 { return inUse(s) }, "memory in use")
	})
}

func TestTooLittleMemoryIsFoundBeforeAnythingIsRead(t *testing.T) {
	onEachDevice(t, func(t *testing.T, s *device.Stream) {
		f, err := openBytes(irpa(stored("fits", "abc"), splatOf("vast", "a", 1<<46)))
		require.NoError(t, err)
		_, err = f.LoadAll(t.Context(), s, weights.LoadOptions{Progress: func(_, _ int64) { t.Error("the load began") }})
		assert.ErrorIs(t, err, hal.ErrOutOfMemory)
		assert.ErrorContains(t, err, `"vast", one of 2 tensors`)
		_, err = f.Load(t.Context(), s, "vast")
		assert.ErrorIs(t, err, hal.ErrOutOfMemory)
		assert.Zero(t, inUse(s))
		assert.NoError(t, s.Sync(t.Context()))
	})
}

func TestGoroutinesShareAFileAndOneStagingSlot(t *testing.T) {
	onEachDevice(t, func(t *testing.T, s *device.Stream) {
		f, _ := openWatched(t, small, medium)
		sets := make([]weights.Set, 4)
		var wg sync.WaitGroup
		for i := range sets {
			wg.Go(func() {
				var err error
				sets[i], err = f.LoadAll(t.Context(), s, weights.LoadOptions{})
				assert.NoError(t, err)
			})
		}
		wg.Wait()
		for _, set := range sets {
			checkLoaded(t, s, small, set["small"])
			checkLoaded(t, s, medium, set["medium"])
			assert.NoError(t, set.Close())
		}
	}, device.WithStaging(1, 4<<10))
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// The virtual GPU's memory is not on Go's heap, as the CPU driver's is.
func TestHostMemoryStaysWithinTheStagingRing(t *testing.T) {
	if testenv.Race {
		testenv.RequireFull(t)
	}
	const total, ring = 64 << 20, 4 * (4 << 20)
	for _, size := range []int{total, hal.MaxUpdateBytes} {
		s, path := newStream(t, "vgpu://gfx942"), writeModel(t, total/size, size)
		var heap, pinned, samples int64
		before := liveHeap()
		set, err := open(t, path).LoadAll(t.Context(), s, weights.LoadOptions{Progress: func(done, _ int64) {
			if done%(8<<20) == 0 {
				samples++
				heap, pinned = max(heap, liveHeap()-before), max(pinned, s.Device().MemoryStats().Host.Reserved)
			}
		}})
		require.NoError(t, err)
		t.Logf("tensors of %d bytes: %d bytes of heap, %d pinned", size, heap, pinned)
		assert.Positive(t, samples)
		assert.Less(t, heap, int64(ring/2))
		assert.LessOrEqual(t, pinned, int64(ring))
		assert.NoError(t, set.Close())
	}
}

func TestAClosedNilOrZeroValueIsAnError(t *testing.T) {
	s := newStream(t, "local")
	closed := open(t, writeFile(t, safetensors(small)))
	r, err := closed.Reader("small")
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	_, err = io.Copy(new(strings.Builder), r)
	assert.ErrorIs(t, err, hal.ErrClosed)

	for f, want := range map[*weights.File]error{closed: hal.ErrClosed, nil: hal.ErrInvalidArgument, {}: hal.ErrInvalidArgument} {
		_, err := f.Load(t.Context(), s, "small")
		assert.ErrorIs(t, err, want)
		_, err = f.LoadAll(t.Context(), s, weights.LoadOptions{})
		assert.ErrorIs(t, err, want)
		_, err = f.Reader("small")
		assert.ErrorIs(t, err, want)
		assert.Empty(t, f.Metadata())
		assert.Equal(t, f == closed, len(f.Tensors()) == 1, "a closed file still lists its tensors")
		assert.NoError(t, f.Close())
	}
	f, _ := openWatched(t, small)
	for _, s := range []*device.Stream{nil, {}} {
		_, err := f.Load(t.Context(), s, "small")
		assert.ErrorIs(t, err, hal.ErrInvalidArgument)
		_, err = f.LoadAll(t.Context(), s, weights.LoadOptions{})
		assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	}
}
