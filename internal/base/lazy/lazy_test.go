package lazy_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/base/lazy"
)

type result struct {
	value int
	err   error
}

// get starts a call whose load, if it runs, gives what comes from outcome. It returns once the call has blocked or ended.
func get(ctx context.Context, m *lazy.Map[string, int], key string, outcome <-chan result) <-chan result {
	got := make(chan result, 1)
	go func() {
		value, err := m.Get(ctx, key, func() (int, error) {
			select {
			case r := <-outcome:
				return r.value, r.err
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		})
		got <- result{value, err}
	}()
	synctest.Wait()
	return got
}

func TestCallersOfOneKeyShareALoadAndOthersDoNotWait(t *testing.T) {
	for _, want := range []result{{value: 7}, {err: errors.New("damaged")}} {
		synctest.Test(t, func(t *testing.T) {
			var m lazy.Map[string, int]
			slow, other := make(chan result), make(chan result, 2)
			first, second := get(t.Context(), &m, "slow", slow), get(t.Context(), &m, "slow", nil)
			other <- result{value: 1}
			assert.Equal(t, result{value: 1}, <-get(t.Context(), &m, "quick", other))
			assert.Equal(t, []int{1}, m.Values())

			slow <- want
			assert.Equal(t, want, <-first)
			assert.Equal(t, want, <-second)
			value, ok := m.Loaded("slow")
			assert.Equal(t, want.value, value)
			assert.Equal(t, want.err == nil, ok)

			other <- result{value: 7}
			assert.Equal(t, result{value: 7}, <-get(t.Context(), &m, "slow", other))
			assert.Equal(t, want.err == nil, len(other) == 1, "only a failed load is repeated")
		})
	}
}

func TestACancellationFailsOnlyItsOwnCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m lazy.Map[string, int]
		loading, cancelLoading := context.WithCancel(t.Context())
		waiting, cancelWaiting := context.WithCancel(t.Context())
		outcome := make(chan result)
		loader, waiter, patient := get(loading, &m, "k", nil), get(waiting, &m, "k", nil), get(t.Context(), &m, "k", outcome)
		cancelWaiting()
		assert.ErrorIs(t, (<-waiter).err, context.Canceled)
		cancelLoading()
		assert.ErrorIs(t, (<-loader).err, context.Canceled)
		outcome <- result{value: 3}
		assert.Equal(t, result{value: 3}, <-patient)
	})
}

func TestAPanicDoesNotBlockItsKey(t *testing.T) {
	var m lazy.Map[string, int]
	assert.Panics(t, func() { _, _ = m.Get(t.Context(), "k", func() (int, error) { panic("in a load") }) })
	value, err := m.Get(t.Context(), "k", func() (int, error) { return 2, nil })
	assert.Equal(t, result{value: 2}, result{value, err})
}
