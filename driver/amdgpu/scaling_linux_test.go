package amdgpu_test

import (
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/semaphore"
)

// loads are jobs of a size n, with the usual one.
var loads = []struct {
	name  string
	usual int
	run   func(r *rig.Rig, n int)
}{
	{"buffers", 10_000, holdBuffers},
	{"parked on one semaphore", 10_000, func(r *rig.Rig, n int) { parkAll(r, n, semaphore.New(0).At) }},
	{"parked on a semaphore each", 10_000, func(r *rig.Rig, n int) { parkAll(r, n, func(uint64) semaphore.Point { return newPoint() }) }},
	{"parked in a chain", 10_000, parkChain},
	{"recorded in order", 100_000, func(r *rig.Rig, n int) { recordAll(r, n, command.Options{InOrder: true}) }},
	{"recorded to overlap", 100_000, func(r *rig.Rig, n int) { recordAll(r, n, command.Options{}) }},
}

// holdBuffers allocates buffers of many sizes, and looks up and closes them in another order.
func holdBuffers(r *rig.Rig, n int) {
	random, buffers := rand.New(rand.NewPCG(1, 1)), make([]*buffer.Buffer, n)
	for i := range buffers {
		b, err := r.Dev.Allocate(r.Ctx, 1+random.Int64N(16<<10), buffer.Params{})
		r.OK(err)
		buffers[i] = b
	}
	for _, i := range random.Perm(n) {
		address, err := buffers[i].Address()
		r.OK(err)
		_, _, err = r.Dev.Lookup(address)
		r.OK(err)
		r.OK(buffers[i].Close())
	}
}

// parkAll parks dispatches in a random order, each for a point, and lets them go one by one.
func parkAll(r *rig.Rig, n int, point func(uint64) semaphore.Point) {
	q, x, add := r.Queue(), r.Vector(0), r.Kernel("add")
	starts, ends := make(semaphore.Fence, n), make(semaphore.Fence, n)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(n) {
		starts[i], ends[i] = point(uint64(i+1)), newPoint()
		r.OK(q.Dispatch(r.Ctx, between(starts[i], ends[i]), add, rig.AllItems, rig.AddArgs(x, x, 1)...))
	}
	r.OK(starts.Signal())
	r.OK(ends.Wait(r.Ctx))
}

// parkChain parks dispatches of which each waits for the next to be submitted.
func parkChain(r *rig.Rig, n int) {
	q, x, add, s := r.Queue(), r.Vector(0), r.Kernel("add"), semaphore.New(0)
	for i := uint64(n); i > 0; i-- {
		r.OK(q.Dispatch(r.Ctx, between(s.At(i), s.At(i+1)), add, rig.AllItems, rig.AddArgs(x, x, 1)...))
	}
	r.OK(s.Signal(1))
	r.OK(s.Wait(r.Ctx, uint64(n+1)))
}

// recordAll records and runs dispatches on parts of one buffer. A fill among them makes the
// recorder look for hazards.
func recordAll(r *rig.Rig, n int, options command.Options) {
	const size = 4 * rig.Items
	s, x, add := r.Stream(), r.Allocate(int64(n)*size, buffer.Params{}), r.Kernel("add")
	list := rig.Must(r.Dev.Record(options, func(list *command.Recorder) error {
		err := list.Fill(r.Ctx, r.Vector(0), command.Pattern{})
		for i := int64(0); i < int64(n) && err == nil; i++ {
			part := command.BufferRange(x, i*size, size)
			err = list.Dispatch(r.Ctx, add, rig.AllItems, part, part, command.Value(uint32(1)))
		}
		return err
	}))(r)
	r.OK(s.Execute(r.Ctx, list))
	r.OK(s.Sync(r.Ctx))
}

// BenchmarkTenfoldLoad reports what ten times the usual load costs, as a multiple of what the
// usual one does. It counts the process's CPU time, of which it takes the medians. The user ratio
// leaves out the kernel's part, since a virtual machine can take many times longer to supply a page
// that it has never had.
func BenchmarkTenfoldLoad(b *testing.B) {
	for _, device := range [][2]string{{"local", "local"}, {"vgpu", "vgpu://gfx942?exec=off"}} {
		for _, load := range loads {
			b.Run(device[0]+"/"+load.name, func(b *testing.B) {
				cost := func(n int) cpuTime {
					scope := &scope{TB: b}
					defer scope.end()
					r := rig.Open(scope, device[1])
					r.Ctx = b.Context()
					// The first queue and kernels are no part of the load.
					r.OK(r.Vector(0).Close())
					debug.FreeOSMemory() // Or else the small load would live on the large one's pages.
					start := readCPUTime(b)
					load.run(r, n)
					r.OK(r.Dev.Close())
					end := readCPUTime(b)
					return cpuTime{all: end.all - start.all, user: end.user - start.user}
				}
				var usual, tenfold []cpuTime
				for b.Loop() {
					usual, tenfold = append(usual, cost(load.usual)), append(tenfold, cost(10*load.usual))
				}
				small, large := medians(usual), medians(tenfold)
				b.ReportMetric(large.all/small.all, "ratio")
				b.ReportMetric(large.user/small.user, "user-ratio")
				b.ReportMetric(large.all/float64(10*load.usual), "ns/op")
			})
		}
	}
}

// scope cleans up after one measurement. If old devices stayed on the heap until the benchmark
// ended, a small load would seldom grow it enough to pay for a collection.
type scope struct {
	testing.TB
	cleanups []func()
}

func (s *scope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *scope) end() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// cpuTime is in nanoseconds.
type cpuTime struct{ all, user float64 }

func readCPUTime(tb testing.TB) cpuTime {
	tb.Helper()
	var usage syscall.Rusage
	require.NoError(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return cpuTime{all: float64(usage.Utime.Nano() + usage.Stime.Nano()), user: float64(usage.Utime.Nano())}
}

func medians(times []cpuTime) cpuTime {
	var all, user []float64
	for _, t := range times {
		all, user = append(all, t.all), append(user, t.user)
	}
	slices.Sort(all)
	slices.Sort(user)
	return cpuTime{all: all[len(all)/2], user: user[len(user)/2]}
}
