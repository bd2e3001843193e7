package hsa

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
)

const (
	// horizon is how far a reading is extrapolated. Clocks drift apart by some microseconds in that time.
	horizon = time.Second
	// maxKnots bounds a clock's memory. They last for most of a day of constant use.
	maxKnots = 1 << 16
)

// Reading is one instant by a GPU's counter and by the host's clock.
type Reading struct {
	Ticks uint64
	Time  time.Time
}

// Clock turns one GPU's ticks into the host's time, so that later ticks never give an earlier time.
//
// The two clocks drift apart, and no reading of both is exact, so converting each tick with the
// latest reading would reorder events. Instead a reading only extends a line of straight pieces,
// and what has been drawn never changes.
type Clock struct {
	// Hz is the counter's nominal rate.
	Hz uint64
	// Read returns a reading from no earlier than ticks.
	Read func(ticks uint64) (Reading, error)

	mu sync.Mutex // guards knots
	// knots are the ends of the pieces, in the order of both clocks.
	knots []Reading
}

// Times returns when the packet that last completed a signal ran.
func (c *Clock) Times(signal *aql.Signal) (hal.Interval, error) {
	start, end := signal.Start, signal.End
	if end == 0 || c.Hz == 0 {
		return hal.Interval{}, fmt.Errorf("%w: no packet has recorded its times in the signal", hal.ErrState)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// The host's clock has a say too, since the counter starts again when the machine has slept.
	if n := len(c.knots); n == 0 || end > c.knots[n-1].Ticks || time.Until(c.knots[n-1].Time) < 0 {
		reading, err := c.Read(end)
		if err != nil {
			return hal.Interval{}, err
		}
		c.extend(reading)
	}
	return hal.Interval{Start: c.at(start), End: c.at(end)}, nil
}

// extend adds a piece that ends a horizon after a reading.
func (c *Clock) extend(r Reading) {
	next := Reading{Ticks: r.Ticks + c.Hz*uint64(horizon/time.Second), Time: r.Time.Add(horizon)}
	if len(c.knots) == 0 {
		c.knots = append(c.knots, next)
		return
	}
	last := c.knots[len(c.knots)-1]
	if next.Ticks <= last.Ticks {
		if r.Time.Sub(c.at(r.Ticks)) > horizon { // The counter has started again.
			c.knots = append(c.knots[:0], next)
		}
		return
	}
	if !next.Time.After(last.Time) {
		next.Time = last.Time
	}
	if len(c.knots) == maxKnots {
		c.knots = slices.Delete(c.knots, 0, maxKnots/2)
	}
	c.knots = append(c.knots, next)
}

// at needs a knot that is no earlier than ticks. Before the first, time passes at the nominal rate.
func (c *Clock) at(ticks uint64) time.Time {
	i, _ := slices.BinarySearchFunc(c.knots[:len(c.knots)-1], ticks, func(k Reading, ticks uint64) int { return cmp.Compare(k.Ticks, ticks) })
	to := c.knots[i]
	perTick := float64(time.Second) / float64(c.Hz)
	if i > 0 {
		from := c.knots[i-1]
		perTick = float64(to.Time.Sub(from.Time)) / float64(to.Ticks-from.Ticks)
	}
	return to.Time.Add(-time.Duration(float64(int64(to.Ticks-ticks)) * perTick))
}

// ReadCounter pairs a counter with the host's clock. It keeps the quickest of a few tries, since a
// thread may lose its core between the two.
func ReadCounter(read func() (uint64, error)) (best Reading, err error) {
	const tries = 3
	var quickest time.Duration
	for try := range tries {
		before := time.Now()
		ticks, err := read()
		if err != nil {
			return Reading{}, err
		}
		if took := time.Since(before); try == 0 || took < quickest {
			quickest, best = took, Reading{Ticks: ticks, Time: before.Add(took / 2)}
		}
	}
	return best, nil
}
