// Package bench measures what a device costs its host, and how fast it moves
// memory, through the public API.
//
// A row's figure is the median over batches of calls. The device drains between
// batches, off the clock, and afterwards the row checks what the work wrote.
package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

// ErrWrongResult reports work that was timed but not done, or done wrongly.
var ErrWrongResult = errors.New("wrong result")

// Options adjusts a run.
type Options struct {
	// Time is how long a row goes on timing batches, beyond the first few.
	Time time.Duration
	// Bytes is the size of a copy or fill, a multiple of 4. Zero picks one that suits the device.
	Bytes int64
	// Ledger asks for [Result.Ledger].
	Ledger bool
	// Startup returns what [Startup] gives in a new process.
	Startup func(context.Context) (Start, error)
}

// Result is the measurement of one row.
type Result struct {
	Name string `json:"name"`
	// NS is the median time of one item in nanoseconds, and MinNS the least.
	NS    float64 `json:"ns"`
	MinNS float64 `json:"min_ns"`
	// Batches were timed, each of Items.
	Batches int `json:"batches"`
	Items   int `json:"items"`
	// Bytes is what one item moves. It is zero for the rows of host costs.
	Bytes int64 `json:"bytes"`
	// BytesPerSecond is zero unless the bytes were seen to arrive.
	BytesPerSecond float64 `json:"bytes_per_second"`
	// Drained says that the time runs until the work has ended, not only until it is submitted.
	Drained bool `json:"drained"`
	// Verified says that what the work wrote was checked. Without it the device
	// executes nothing, and only the work's completion was.
	Verified bool `json:"verified"`
	// Ledger is what the device counted during the last batch and its draining.
	Ledger *hal.Ledger `json:"ledger,omitempty"`
}

// Row is one thing to measure.
type Row struct {
	Name, About string
	// Needs is what a device must support for the row.
	Needs   hal.Capability
	prepare func(*rig) (job, error)
}

// Rows lists all that can be measured.
func Rows() []Row {
	return []Row{
		{Name: "dispatch", About: "one asynchronous launch with three arguments", prepare: (*rig).dispatch},
		{Name: "roundtrip", About: "a launch, and the wait for it", prepare: (*rig).roundtrip},
		{Name: "replay", About: "each of 1,000 recorded dispatches", prepare: (*rig).replay},
		{Name: "replay_table", About: "the same, with a new binding table each time", prepare: (*rig).replayTable},
		{Name: "cross_queue", About: "a launch, then a wait on another queue", prepare: (*rig).crossQueue},
		{Name: "timestamp", About: "one timestamp on a stream", Needs: hal.CapStamps, prepare: (*rig).timestamp},
		{Name: "alloc", About: "allocating and freeing 4 KiB", prepare: (*rig).alloc},
		{Name: "alloca", About: "the same in queue order, 1 MiB", prepare: (*rig).alloca},
		{Name: "startup", About: "from open to the first finished kernel, in a new process", prepare: (*rig).startup},
		{Name: "copy_h2d", About: "pinned host memory to the device", prepare: (*rig).copyToDevice},
		{Name: "copy_d2h", About: "the device to pinned host memory", prepare: (*rig).copyToHost},
		{Name: "copy_d2d", About: "within the device's memory", prepare: (*rig).copyWithin},
		{Name: "fill", About: "the device's memory with a 4-byte pattern", prepare: (*rig).fill},
	}
}

// Measure measures the row on a device that is otherwise idle.
func (row Row) Measure(ctx context.Context, dev *device.Device, options Options) (result Result, err error) {
	r := &rig{ctx: ctx, dev: dev, options: options}
	defer func() {
		if err = errors.Join(err, r.close()); err != nil {
			err = fmt.Errorf("%s: %w", row.Name, err)
		}
	}()
	if err := r.open(); err != nil {
		return Result{}, err
	}
	if err := r.probe(); err != nil {
		return Result{}, err
	}
	j, err := row.prepare(r)
	if err != nil {
		return Result{}, err
	}
	var cost *hal.Ledger
	if options.Ledger && !j.elsewhere {
		cost = new(hal.Ledger)
		j.batch = countBatches(dev, j.batch, cost)
	}
	times, err := j.sample(options.Time)
	if err != nil {
		return Result{}, err
	}
	result = summarize(times, j.items)
	result.Name, result.Drained, result.Bytes, result.Ledger = row.Name, j.drained, j.bytes, cost
	if result.Verified, err = j.verify(); result.Verified {
		result.BytesPerSecond = float64(j.bytes) * 1e9 / result.NS
	}
	return result, err
}

const (
	warmBatches = 3
	minBatches  = 3
	maxBatches  = 101
)

// job is a row that is ready to be timed.
type job struct {
	// batch does that many items, and returns how long they took.
	batch func() (time.Duration, error)
	items int
	// verify checks what all batches wrote, and reports whether there was anything to check.
	verify  func() (bool, error)
	bytes   int64
	drained bool
	// elsewhere says that another process does the work.
	elsewhere bool
}

// countBatches returns a batch that leaves its counts in cost.
func countBatches(dev *device.Device, batch func() (time.Duration, error), cost *hal.Ledger) func() (time.Duration, error) {
	return func() (took time.Duration, err error) {
		*cost, err = Cost(dev, func() (err error) {
			took, err = batch()
			return err
		})
		return took, err
	}
}

// sample returns the times of as many batches as fit into limit, after some to warm up.
func (j job) sample(limit time.Duration) ([]time.Duration, error) {
	start := time.Now()
	for i := 0; i == 0 || i < warmBatches && time.Since(start) < limit; i++ {
		if _, err := j.batch(); err != nil {
			return nil, err
		}
	}
	times := make([]time.Duration, 0, maxBatches)
	for start = time.Now(); len(times) < minBatches || len(times) < maxBatches && time.Since(start) < limit; {
		took, err := j.batch()
		if err != nil {
			return nil, err
		}
		times = append(times, took)
	}
	return times, nil
}

func summarize(times []time.Duration, items int) Result {
	slices.Sort(times)
	median := max(times[len(times)/2], 1) // a coarse clock may not have moved
	r := Result{Batches: len(times), Items: items}
	r.NS, r.MinNS = float64(median)/float64(items), float64(times[0])/float64(items)
	return r
}
