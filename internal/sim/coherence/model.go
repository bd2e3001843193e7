// Package coherence holds packets to the HSA memory model.
//
// The virtual GPU's memory is really coherent, so a missing fence would go unnoticed. The model
// remembers what recent packets read and wrote, and when fences and completion signals followed.
// A packet may read what another wrote only if
//
//   - it is ordered after it: by a barrier bit on one queue, or by a completion signal that covers
//     the writer and was given before the reader launched; and
//   - the writer's GPU has released since, and the reader's has acquired after that: at agent scope
//     within a GPU, and at system scope otherwise.
//
// As on hardware, a fence acts for its whole GPU. The host's accesses cannot be seen, so they are
// dealt with in another way: see host.go.
//
// Memory is bounded. What the model forgets can hide a breach, but never invents one.
package coherence

import (
	"slices"
	"sync"
)

const (
	maxRecords = 64   // per queue
	maxSpans   = 1024 // per record and kind of access
)

// Scope is the reach of a fence. Its values are those of an AQL header.
type Scope uint8

// The scopes.
const (
	None Scope = iota
	Agent
	System
)

func (s Scope) String() string { return [...]string{"no", "agent", "system"}[s] }

// instant is a point on the model's clock. 0 is never.
type instant uint64

func (i instant) before(j instant) bool { return i != 0 && i < j }

// fences holds an instant for each scope.
type fences [System + 1]instant

// Model is the state of one machine. It is safe for concurrent use.
type Model struct {
	// Conflicts also reports a write that is not ordered after another packet's read or write.
	Conflicts bool
	// Silent reports nothing of what packets read and write.
	Silent bool
	// Lenient asks for no system-scope acquire, and for no order between packets that share an atomic word.
	Lenient bool

	mu     sync.Mutex // guards all that belongs to the model
	clock  instant
	caches []*Cache
	queues []*Queue

	expectsFlushes bool
	watched        []*watchedPage // the most recently used last
}

func (m *Model) tick() instant {
	m.clock++
	return m.clock
}

// Cache stands for the caches of one GPU.
type Cache struct {
	acquired  fences // the latest
	running   int    // kernels
	samples   []sample
	arguments argumentLines
	withheld  []withheld
}

// NewCache adds a GPU.
func (m *Model) NewCache() *Cache {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := &Cache{}
	m.caches = append(m.caches, c)
	return c
}

// Queue is the history of one queue. Its methods are for one goroutine at a time.
type Queue struct {
	model   *Model
	cache   *Cache
	id      uint32
	barrier uint64    // the index of the latest packet with the barrier bit
	records []*record // oldest first
}

// record is what a finished packet did.
type record struct {
	origin                 Origin
	reads, writes, updates spans
	signalled              instant // when a completion signal first covered it
	released               fences  // the first since it finished
}

// NewQueue adds a queue of a GPU. A DMA engine has a cache of its own.
func (m *Model) NewQueue(c *Cache, id uint32) *Queue {
	m.mu.Lock()
	defer m.mu.Unlock()
	q := &Queue{model: m, cache: c, id: id}
	m.queues = append(m.queues, q)
	return q
}

// Close removes the queue and its history.
func (q *Queue) Close() {
	m := q.model
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writeBack(q.cache)
	m.queues = slices.DeleteFunc(m.queues, func(other *Queue) bool { return other == q })
}

// Forget drops all that is known of the memory between two host addresses, which is being unmapped.
func (m *Model) Forget(start, end uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	gone := extent{start, end}
	for _, c := range m.caches {
		m.writeBack(c)
		c.samples = slices.DeleteFunc(c.samples, func(s sample) bool { return !s.within(gone).empty() })
		c.arguments.drop(gone)
	}
	m.watched = slices.DeleteFunc(m.watched, func(page *watchedPage) bool { return !page.within(gone).empty() })
	for _, q := range m.queues {
		for _, r := range q.records {
			r.reads, r.writes, r.updates = r.reads.outside(start, end), r.writes.outside(start, end), r.updates.outside(start, end)
		}
	}
}

// Packet is a packet that has been launched.
type Packet struct {
	index    uint64
	barrier  uint64 // it follows all packets of its queue below this index
	launched instant
	acquired fences
	// The host has changed stale behind the cache, and unflushed since its last flush.
	stale, unflushed []extent
}

// Launch starts the packet with the given index, and makes its acquire fence.
func (q *Queue) Launch(index uint64, barrier bool, acquire Scope) Packet {
	q.model.mu.Lock()
	defer q.model.mu.Unlock()
	if barrier {
		q.barrier = index
	}
	now := q.model.tick()
	for s := Agent; s <= acquire; s++ {
		q.cache.acquired[s] = now
	}
	if acquire == System {
		q.cache.invalidate()
	}
	return Packet{index: index, barrier: q.barrier, launched: now, acquired: q.cache.acquired}
}

// Complete makes a packet's release fence. If signal is true, its completion signal comes next.
func (q *Queue) Complete(p *Packet, release Scope, signal bool) {
	m := q.model
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.tick()
	for _, other := range m.queues {
		if other.cache == q.cache {
			other.release(release, now)
		}
	}
	if release == System {
		m.writeBack(q.cache)
	}
	if !signal {
		return
	}
	for _, r := range q.records {
		if r.signalled == 0 && (r.origin.Index < p.barrier || r.origin.Index == p.index) {
			r.signalled = now
			if r.released[System] == 0 {
				q.cache.withhold(r.writes)
			}
		}
	}
}

func (q *Queue) release(scope Scope, now instant) {
	for s := Agent; s <= scope; s++ {
		for i := len(q.records) - 1; i >= 0 && q.records[i].released[s] == 0; i-- {
			q.records[i].released[s] = now
		}
	}
}

func (q *Queue) remember(r *record) {
	if len(q.records) == maxRecords {
		q.records = slices.Delete(q.records, 0, 1)
	}
	q.records = append(q.records, r)
}
