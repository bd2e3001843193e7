package bench

import (
	"context"
	"errors"
	"time"

	"github.com/gohal/gohal/device"
)

// Start is what one start of a device took.
type Start struct {
	Time time.Duration `json:"ns"`
	// Verified is as in [Result].
	Verified bool `json:"verified"`
}

// Startup times opening a device, loading a kernel and running it once. Only
// the first call of a process pays for loading a runtime.
func Startup(ctx context.Context, uri string) (s Start, err error) {
	start := time.Now()
	dev, err := device.Open(ctx, uri)
	if err != nil {
		return Start{}, err
	}
	r := &rig{ctx: ctx, dev: dev}
	defer func() { err = errors.Join(err, r.close(), dev.Close()) }()
	if err := r.open(); err != nil {
		return Start{}, err
	}
	// Host memory shows the result without a transfer, which would be the first kernel.
	counter, count, err := r.pinned(wordBytes)
	if err != nil {
		return Start{}, err
	}
	count[0] = 0
	if err := errors.Join(r.launch(counter), r.main.Sync(ctx)); err != nil {
		return Start{}, err
	}
	s = Start{Time: time.Since(start), Verified: count[0] != 0}
	if s.Verified {
		err = expect("the first kernel's result", count[0], 1)
	}
	return s, err
}

func (r *rig) startup() (job, error) {
	var skipped uint32
	return job{
		items: 1, drained: true, elsewhere: true,
		batch: func() (time.Duration, error) {
			s, err := r.options.Startup(r.ctx)
			if !s.Verified {
				skipped++
			}
			return s.Time, err
		},
		verify: func() (bool, error) {
			if !r.runsKernels {
				return false, nil
			}
			return true, expect("the count of first kernels that had no effect", skipped, 0)
		},
	}, nil
}
