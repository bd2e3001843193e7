package bench

import (
	"time"
)

// maxCalls bounds the memory that the times take.
const maxCalls = 1 << 20

// Calls is the measurement of a call that is made again and again. Its times are in nanoseconds.
type Calls struct {
	Median float64 `json:"call_ns"`
	Mean   float64 `json:"mean_ns"`
	Least  float64 `json:"min_ns"`
	Count  int     `json:"calls"`
}

// TimeCalls warms up for a tenth of limit, and then times each call until limit has passed.
func TimeCalls(limit time.Duration, call func() error) (Calls, error) {
	for start := time.Now(); time.Since(start) < limit/10; {
		if err := call(); err != nil {
			return Calls{}, err
		}
	}
	var times []time.Duration
	var total time.Duration
	for len(times) < minBatches || len(times) < maxCalls && total < limit {
		start := time.Now()
		if err := call(); err != nil {
			return Calls{}, err
		}
		took := time.Since(start)
		times, total = append(times, took), total+took
	}
	r := summarize(times, 1)
	return Calls{Median: r.NS, Mean: float64(total) / float64(len(times)), Least: r.MinNS, Count: len(times)}, nil
}
