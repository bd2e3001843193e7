// Package lazy keeps values that are slow to make, and makes each only once.
package lazy

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// Map holds a value for each key that has been loaded. No lock is held during a load, so only
// callers that want the same key wait for it. The zero value is empty. It is safe for concurrent use.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	values  map[K]V
	loading map[K]*attempt
}

// attempt is one call of a load function.
type attempt struct {
	ended chan struct{}
	// err is for the callers that waited. If it is nil they look again.
	err error
}

// Get returns the value for key, and calls load for it if need be. A caller that finds another's
// load in progress waits for that until ctx ends, and shares its result. But if the load fails
// after its own caller's context has ended, one of those who wait starts it again.
// A failure is not remembered.
func (m *Map[K, V]) Get(ctx context.Context, key K, load func() (V, error)) (V, error) {
	for {
		m.mu.Lock()
		value, loaded := m.values[key]
		other := m.loading[key]
		switch {
		case loaded:
			m.mu.Unlock()
			return value, nil
		case other == nil:
			mine := m.begin(key)
			m.mu.Unlock()
			return m.run(ctx, key, mine, load)
		}
		m.mu.Unlock()
		select {
		case <-ctx.Done():
			return value, ctx.Err()
		case <-other.ended:
			if other.err != nil {
				return value, other.err
			}
		}
	}
}

// begin needs mu.
func (m *Map[K, V]) begin(key K) *attempt {
	if m.loading == nil {
		m.values, m.loading = make(map[K]V), make(map[K]*attempt)
	}
	a := &attempt{ended: make(chan struct{})}
	m.loading[key] = a
	return a
}

func (m *Map[K, V]) run(ctx context.Context, key K, a *attempt, load func() (V, error)) (V, error) {
	defer func() { // even if load panics
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.loading, key)
		close(a.ended)
	}()
	value, err := load()
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.values[key] = value
	} else if ctx.Err() == nil {
		a.err = err
	}
	return value, err
}

// Loaded returns the value for key if there is one. It never waits for a load.
func (m *Map[K, V]) Loaded(key K) (value V, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok = m.values[key]
	return value, ok
}

// Values returns those that are loaded, in no order.
func (m *Map[K, V]) Values() []V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.values))
}
