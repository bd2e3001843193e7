package timeline

import (
	"context"
	"errors"
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gohal/gohal/internal/devtools/testenv/seeded"
)

// queue is a producer that keeps its one promise when it is polled or watched.
type queue struct {
	point           Point
	onPoll, onWatch bool
}

func (q *queue) Poll() {
	if q.onPoll {
		q.point.Timeline.Raise(q.point.Value)
	}
}

func (q *queue) Watch(uint64) {
	if q.onWatch {
		go q.point.Timeline.Raise(q.point.Value)
	}
}

func promised(q *queue) Point {
	q.point = Point{Timeline: new(Timeline), Value: 5}
	q.point.Timeline.Promise(Promise{Value: 5, Producer: q, Epoch: 1})
	return q.point
}

func TestQueryPollsTheProducer(t *testing.T) {
	value, err := promised(&queue{onPoll: true}).Timeline.Query()
	require.NoError(t, err)
	assert.EqualValues(t, 5, value)
}

func TestWaitAsksForAWatchWhenSpinningFindsNothing(t *testing.T) {
	require.NoError(t, promised(&queue{onWatch: true}).Wait(t.Context()))
}

func TestPromiseReportsAnEarlierWaiter(t *testing.T) {
	var line Timeline
	var w Waiter
	w.Add(Point{&line, 3}, Reached)
	w.Arm(1, func() {})
	defer w.Disarm()
	assert.False(t, line.Promise(Promise{Value: 2, Producer: &queue{}}))
	assert.True(t, line.Promise(Promise{Value: 3, Producer: &queue{}}))
}

func TestTheEarliestSufficientPromiseIsChosen(t *testing.T) {
	var line Timeline
	for epoch := range uint64(4) {
		line.Promise(Promise{Value: 10 * (epoch + 1), Producer: &queue{}, Epoch: epoch})
	}
	line.Raise(15)
	for value, epoch := range map[uint64]uint64{16: 1, 20: 1, 21: 2, 40: 3} {
		promise, ok := Point{&line, value}.Promise()
		require.True(t, ok, value)
		assert.Equal(t, epoch, promise.Epoch, value)
	}
	for _, value := range []uint64{0, 15, 41, math.MaxUint64} {
		_, ok := Point{&line, value}.Promise()
		assert.False(t, ok, value)
	}
}

func TestACancelledWaitLeavesNothingBehind(t *testing.T) {
	var line Timeline
	ctx, cancel := context.WithCancel(t.Context())
	var waits sync.WaitGroup
	for i := range uint64(100) {
		waits.Go(func() { assert.ErrorIs(t, Point{&line, i + 1}.Wait(ctx), context.Canceled) })
	}
	cancel()
	waits.Wait()
	assert.Empty(t, line.waiting[Reached])
}

// model is what a timeline has been told.
type model struct {
	Timeline
	value, promised uint64
	failed          bool
}

type armed struct {
	Waiter
	lines         []*model
	needed, woken int
}

func (a *armed) due() bool {
	satisfied := 0
	for i, line := range a.lines {
		n := &a.nodes[i]
		switch {
		case n.stage == Reached && n.Value <= line.value, n.stage == Promised && n.Value <= max(line.value, line.promised):
			satisfied++
		case line.failed:
			return true
		}
	}
	return satisfied >= a.needed
}

func TestWaitersWakeOnceAndExactlyWhenDue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := []*model{{}, {}, {}}
		line, value := rapid.SampledFrom(lines), rapid.Uint64Range(0, 12)
		var waiters []*armed
		t.Repeat(map[string]func(*rapid.T){
			"raise": func(t *rapid.T) {
				l, v := line.Draw(t, "line"), value.Draw(t, "value")
				rises := !l.failed && v > l.value
				require.Equal(t, rises, l.Raise(v))
				if rises {
					l.value = v
				}
			},
			"promise": func(t *rapid.T) {
				l, v := line.Draw(t, "line"), value.Draw(t, "value")
				if l.Promise(Promise{Value: v, Producer: &queue{}}); !l.failed {
					l.promised = max(l.promised, v)
				}
			},
			"fail": func(t *rapid.T) {
				l := line.Draw(t, "line")
				l.failed = true
				l.Fail(errors.New("cause"))
			},
			"arm": func(t *rapid.T) {
				a := &armed{lines: rapid.SliceOfN(line, 1, 3).Draw(t, "lines")}
				for _, l := range a.lines {
					if l.failed {
						t.Skip("a failed timeline wakes at once, whatever it had reached")
					}
					a.Add(Point{&l.Timeline, value.Draw(t, "value")}, rapid.SampledFrom([]Stage{Reached, Promised, Failed}).Draw(t, "stage"))
				}
				a.needed = rapid.IntRange(1, len(a.lines)).Draw(t, "needed")
				a.Arm(a.needed, func() { a.woken++ })
				waiters = append(waiters, a)
			},
			"": func(t *rapid.T) {
				for _, a := range waiters {
					require.Equal(t, map[bool]int{true: 1}[a.due()], a.woken)
				}
			},
		})
	})
}
