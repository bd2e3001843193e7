package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

// warmRuns of a job are not counted. The first makes queues and fills caches, and the second
// is the first to start as all later ones do.
const warmRuns = 2

// Job is a piece of work to count in the device's ledger. tools/compare does the same ones through HIP.
type Job struct {
	Name, About string
	prepare     func(*rig, JobSize) (task, error)
}

// JobSize says how much a job does.
type JobSize struct {
	// Launches is how many kernels a run launches.
	Launches int
	// Bytes is the size of a large transfer, a multiple of 4.
	Bytes int64
	// Runs is how many runs are counted.
	Runs int
}

// Counts is what a job cost.
type Counts struct {
	Name string `json:"name"`
	// Runs holds the counts of each run. They differ where timing plays a part.
	Runs []hal.Ledger `json:"runs"`
	// Verified says that what the kernels wrote was checked. Without it the device executes none.
	Verified bool `json:"verified"`
}

// task is a job that is ready to run.
type task struct {
	// run returns when the work has ended.
	run func() error
	// counters are the buffers whose first words add up to the number of launches.
	counters []*buffer.Buffer
}

// Jobs lists all that can be counted.
func Jobs() []Job {
	return []Job{
		{"chain", "launches on one stream, and one wait", (*rig).chainJob},
		{"replay", "a recorded list of them", (*rig).replayJob},
		{"rebind", "the same, with other bindings than the run before", (*rig).rebindJob},
		{"host_call", "launches behind a host call that lasts until all are submitted", (*rig).hostCallJob},
		{"small", "an upload of 4 KiB from a slice, the launches, and a download", (*rig).smallJob},
		{"large", "the same with a large slice", (*rig).largeJob},
		{"pinned", "the same, from and to pinned memory", (*rig).pinnedJob},
		{"ping_pong", "launches on two streams in turn, each of which waits for the other", (*rig).pingPongJob},
	}
}

// Count counts the job on a device that is otherwise idle.
func (job Job) Count(ctx context.Context, dev *device.Device, size JobSize) (counts Counts, err error) {
	r := &rig{ctx: ctx, dev: dev}
	defer func() {
		if err = errors.Join(err, r.close()); err != nil {
			err = fmt.Errorf("%s: %w", job.Name, err)
		}
	}()
	if err := r.open(); err != nil {
		return Counts{}, err
	}
	if err := r.probe(); err != nil {
		return Counts{}, err
	}
	t, err := job.prepare(r, size)
	if err != nil {
		return Counts{}, err
	}
	counts = Counts{Name: job.Name, Verified: r.runsKernels}
	for run := range warmRuns + size.Runs {
		cost, err := Cost(dev, t.run)
		if err != nil {
			return Counts{}, err
		}
		if run >= warmRuns {
			counts.Runs = append(counts.Runs, cost)
		}
	}
	if !r.runsKernels {
		return counts, nil
	}
	return counts, r.checkTotal(t.counters, (warmRuns+size.Runs)*size.Launches)
}

// Cost returns what the device counts during work.
func Cost(dev *device.Device, work func() error) (hal.Ledger, error) {
	before, err := dev.Ledger()
	if err != nil {
		return hal.Ledger{}, err
	}
	if err := work(); err != nil {
		return hal.Ledger{}, err
	}
	after, err := dev.Ledger()
	return after.Sub(before), err
}

func (r *rig) checkTotal(counters []*buffer.Buffer, launches int) error {
	var total uint32
	for _, counter := range counters {
		var count [1]uint32
		if err := device.Read(r.ctx, r.main, counter, count[:]); err != nil {
			return err
		}
		total += count[0]
	}
	return expect("the count of dispatches", total, uint32(launches))
}

// steps returns a run that does each step in turn, until one fails.
func steps(all ...func() error) func() error {
	return func() error {
		for _, step := range all {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	}
}

// repeat returns a step that does another n times.
func repeat(n int, step func() error) func() error {
	return func() (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = step()
		}
		return err
	}
}

func (r *rig) launches(counter *buffer.Buffer, n int) func() error {
	return repeat(n, func() error { return r.launch(counter) })
}

func (r *rig) sync() error { return r.main.Sync(r.ctx) }

func newTask(run func() error, counters ...*buffer.Buffer) task { return task{run, counters} }

func (r *rig) chainJob(size JobSize) (task, error) {
	return newTask(steps(r.launches(r.counter, size.Launches), r.sync), r.counter), nil
}

func (r *rig) replayJob(size JobSize) (task, error) {
	list, err := r.record(r.counter, size.Launches)
	return newTask(steps(func() error { return r.main.Execute(r.ctx, list) }, r.sync), r.counter), err
}

func (r *rig) rebindJob(size JobSize) (task, error) {
	list, err := r.record(nil, size.Launches)
	if err != nil {
		return task{}, err
	}
	other, err := r.allocate(smallBytes, hal.DeviceLocal)
	if err != nil {
		return task{}, err
	}
	next, last := r.counter, other
	execute := func() error {
		next, last = last, next
		return r.main.Execute(r.ctx, list, last)
	}
	return newTask(steps(execute, r.sync), r.counter, other), r.clear(other)
}

func (r *rig) hostCallJob(size JobSize) (task, error) {
	launch := r.launches(r.counter, size.Launches)
	submit := func() error {
		submitted := make(chan struct{})
		defer close(submitted)
		return cmp.Or(r.main.Call(r.ctx, func(context.Context) error {
			<-submitted
			return nil
		}), launch())
	}
	return newTask(steps(submit, r.sync), r.counter), nil
}

// throughSlice returns a run that uploads a slice to counter, launches, and downloads into the slice.
func (r *rig) throughSlice(counter *buffer.Buffer, launches int) func() error {
	words := make([]uint32, counter.Len()/wordBytes)
	return steps(
		func() error { return device.Write(r.ctx, r.main, counter, words) },
		r.launches(counter, launches),
		func() error { return device.Read(r.ctx, r.main, counter, words) })
}

func (r *rig) smallJob(size JobSize) (task, error) {
	return newTask(r.throughSlice(r.counter, size.Launches), r.counter), nil
}

func (r *rig) largeJob(size JobSize) (task, error) {
	counter, err := r.allocate(size.Bytes, hal.DeviceLocal)
	if err != nil {
		return task{}, err
	}
	return newTask(r.throughSlice(counter, size.Launches), counter), nil
}

func (r *rig) pinnedJob(size JobSize) (task, error) {
	counter, err := r.allocate(size.Bytes, hal.DeviceLocal)
	if err != nil {
		return task{}, err
	}
	host, words, err := r.pinned(size.Bytes)
	clear(words)
	return newTask(steps(
		func() error { return r.main.Copy(r.ctx, counter, host) },
		r.launches(counter, size.Launches),
		func() error { return r.main.Copy(r.ctx, host, counter) },
		r.sync), counter), err
}

func (r *rig) pingPongJob(size JobSize) (task, error) {
	from, to := r.main, r.second
	pass := func() error {
		if err := r.launchOn(from, r.counter); err != nil {
			return err
		}
		point, err := from.Mark(r.ctx)
		if err != nil {
			return err
		}
		from, to = to, from
		return from.Wait(r.ctx, point)
	}
	return newTask(steps(repeat(size.Launches, pass), func() error { return from.Sync(r.ctx) }), r.counter), nil
}
