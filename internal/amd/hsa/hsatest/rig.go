package hsatest

import (
	"embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/hsa"
)

//go:generate go run ../../../devtools/kernelgen -targets gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1151,gfx1201 -o kernels/{target}.hsaco kernels/kernels.cl -cl-std=CL2.0

//go:embed kernels/*.hsaco
var kernels embed.FS

const (
	pageSize = 4096
	// items is the size of every grid, in workgroups of groupSize.
	items     = 256
	groupSize = 64
)

// rig makes things on a runtime, and closes them in the reverse order.
type rig struct {
	hsa.Runtime
	// fail does not return unless its error is nil.
	fail    func(error)
	owned   []func() error
	modules map[int]module

	// alarm falls to zero once fault is set.
	alarm hsa.Signal
	fault atomic.Pointer[fault]
}

type fault struct {
	*hal.FaultError
	gpu int
}

type module struct {
	hsa.Module
	info *codeobject.Info
}

func (r *rig) start() {
	r.modules, r.alarm = map[int]module{}, r.signal(1)
	r.OnFault(r.raise)
	r.owned = append(r.owned, func() error {
		r.OnFault(func(int, *hal.FaultError) {})
		return nil
	})
}

func (r *rig) raise(gpu int, err *hal.FaultError) {
	if r.fault.CompareAndSwap(nil, &fault{err, gpu}) {
		r.alarm.Store(0)
	}
}

// own takes the results of a constructor, and returns the way to close the thing early.
func (r *rig) own(thing io.Closer, err error) (closeNow func() error) {
	r.fail(err)
	closeNow = sync.OnceValue(thing.Close)
	r.owned = append(r.owned, closeNow)
	return closeNow
}

func (r *rig) close() error {
	var errs []error
	for _, closeOne := range slices.Backward(r.owned) {
		errs = append(errs, closeOne())
	}
	return errors.Join(errs...)
}

func (r *rig) need(t *testing.T, capability hal.Capability) {
	t.Helper()
	if need, missing := r.Info().Missing[capability]; missing {
		t.Skipf("%v needs %s", capability, need)
	}
}

func (r *rig) needTwoGPUs(t *testing.T) {
	t.Helper()
	if len(r.GPUs()) < 2 {
		t.Skip("there is one GPU")
	}
}

// all returns the index of every GPU.
func (r *rig) all() []int {
	gpus := make([]int, len(r.GPUs()))
	for i := range gpus {
		gpus[i] = i
	}
	return gpus
}

// reachers returns the first GPU, and then those that can access its memory.
func (r *rig) reachers() []int {
	peers := r.GPUs()[0].Peers
	return slices.DeleteFunc(r.all(), func(gpu int) bool { return gpu > 0 && peers&(1<<gpu) == 0 })
}

func (r *rig) signal(initial int64) hsa.Signal {
	s, err := r.NewSignal(initial, true)
	r.own(s, err)
	return s
}

func (r *rig) allocate(pool hsa.Pool, gpu int, size int64) hsa.Memory {
	m, err := r.Allocate(hsa.Request{Pool: pool, GPU: gpu, Size: size})
	r.own(m, err)
	return m
}

// host returns a page of host memory that every GPU can access.
func (r *rig) host() hsa.Memory {
	m := r.allocate(hsa.FineHost, 0, pageSize)
	r.fail(m.Grant(r.all()))
	return m
}

func (r *rig) shareable(size int64) hsa.Memory {
	m, err := r.Allocate(hsa.Request{Pool: hsa.CoarseDevice, Size: size, Exclusive: true})
	r.own(m, err)
	return m
}

// reimport returns the address at which m is found after a trip through a dma-buf.
func (r *rig) reimport(m hsa.Memory) uint64 {
	fd, offset, err := m.ExportDMABuf()
	r.fail(err)
	imported, err := r.ImportDMABuf(fd, r.reachers())
	closeErr := os.NewFile(uintptr(fd), "dma-buf").Close()
	r.own(imported, err)
	r.fail(closeErr)
	return imported.Address() + uint64(offset)
}

// unmapper unmaps one page of a reservation.
type unmapper struct {
	hal.Reservation
	offset, size int64
}

func (u unmapper) Close() error { return u.Unmap(u.offset, u.size) }

// reserve returns a reservation of four pages of the first GPU.
func (r *rig) reserve(gpus ...int) hal.Reservation {
	reservation, err := r.Reserve(0, 4*r.Info().PageSize, gpus)
	r.own(reservation, err)
	return reservation
}

// mapped returns a reservation of four pages, of which the first is mapped.
func (r *rig) mapped() hal.Reservation {
	reservation := r.reserve(0)
	r.mapPage(reservation, 0)
	return reservation
}

// mapPage maps a page, and returns its address and the way to unmap it early.
func (r *rig) mapPage(reservation hal.Reservation, page int64) (address uint64, unmap func() error) {
	size := r.Info().PageSize
	unmap = r.own(unmapper{reservation, page * size, size}, reservation.Map(page*size, size))
	return reservation.Address() + uint64(page*size), unmap
}

// sharePage is like mapPage, with the memory of a page of source.
func (r *rig) sharePage(target hal.Reservation, page int64, source hal.Reservation, sourcePage int64) (address uint64, unmap func() error) {
	size := r.Info().PageSize
	unmap = r.own(unmapper{target, page * size, size}, target.(hal.PageSharer).Share(page*size, source, sourcePage*size, size))
	return target.Address() + uint64(page*size), unmap
}

// available returns the first GPU's free memory.
func (r *rig) available() int64 {
	n, err := r.Available(0)
	r.fail(err)
	return n
}

// image returns the suite's code object for a GPU.
func (r *rig) image(gpu int) []byte {
	processor, _, _ := strings.Cut(r.GPUs()[gpu].Target, ":")
	image, err := kernels.ReadFile("kernels/" + processor + ".hsaco")
	r.fail(err)
	return image
}

func (r *rig) module(gpu int) module {
	if _, ok := r.modules[gpu]; !ok {
		r.load(gpu, r.image(gpu))
	}
	return r.modules[gpu]
}

// load makes image the code that gpu's queues run, and returns the way to unload it early.
func (r *rig) load(gpu int, image []byte) (unload func() error) {
	object, err := codeobject.Parse(image)
	r.fail(err)
	m, err := r.Load(gpu, image)
	r.modules[gpu] = module{m, object.Info}
	return r.own(m, err)
}

// number is the i-th of the words that kernels are given.
func number(i int) uint32 { return uint32(i*i + 7) }

func writeNumbers(memory []byte) {
	for i := range items {
		binary.LittleEndian.PutUint32(memory[4*i:], number(i))
	}
}

func (r *rig) numbers() hsa.Memory {
	m := r.host()
	writeNumbers(m.Bytes())
	return m
}

// checkNumbers returns an error unless m holds each number plus added.
func checkNumbers(m hsa.Memory, added uint32) error {
	for i := range items {
		if got, want := binary.LittleEndian.Uint32(m.Bytes()[4*i:]), number(i)+added; got != want {
			return fmt.Errorf("word %d is %d, not %d", i, got, want)
		}
	}
	return nil
}
