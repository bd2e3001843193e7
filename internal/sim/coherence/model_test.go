package coherence

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stream sends packets with the barrier bit and a completion signal.
type stream struct {
	*Queue
	next uint64
}

func newStream(m *Model, c *Cache) *stream { return &stream{Queue: m.NewQueue(c, 0)} }

func (s *stream) run(acquire, release Scope, f Footprint) error {
	p := s.Launch(s.next, true, acquire)
	s.next++
	s.NoteHostWrites(&p)
	s.Begin()
	err := s.End(&p, "", &f)
	s.Complete(&p, release, true)
	return err
}

func reads(s Span) Footprint  { return Footprint{Reads: []Span{s}} }
func writes(s Span) Footprint { return Footprint{Writes: []Span{s}} }

func TestOverwrittenDataNeedsNoFenceOfItsFirstWriter(t *testing.T) {
	var m Model
	first, second, data := newStream(&m, m.NewCache()), newStream(&m, m.NewCache()), make([]byte, 8)
	require.NoError(t, first.run(None, System, writes(Span{Data: data})))
	require.NoError(t, second.run(Agent, Agent, writes(Span{Data: data[:4]})))
	assert.NoError(t, second.run(Agent, Agent, reads(Span{Data: data[:4]})))
	assert.EqualError(t, second.run(Agent, Agent, reads(Span{Addr: 0x100, Data: data})),
		"stale data: read 4 bytes at 0x104 that packet 0 of queue 0 wrote, with no system-scope acquire after its release")
}

func TestTheLenientFormTrustsKernelsThatShareAnAtomic(t *testing.T) {
	data, words := []Span{{Data: make([]byte, 8)}}, make([]byte, 8)
	for _, c := range []struct {
		lenient  bool
		word     []byte
		conflict bool
	}{{true, words[:4], false}, {true, words[4:], true}, {false, words[:4], true}} {
		m := Model{Lenient: c.lenient}
		cache := m.NewCache()
		writer, reader := newStream(&m, cache), newStream(&m, cache)
		p := reader.Launch(0, true, Agent)
		require.NoError(t, writer.run(Agent, Agent, Footprint{Writes: data, Atomics: []Span{{Data: words[:4]}}}))
		reader.Begin()
		err := reader.End(&p, "", &Footprint{Reads: data, Atomics: []Span{{Data: c.word}}})
		assert.Equal(t, c.conflict, err != nil, "%+v: %v", c, err)
	}
}

func TestUnmappedMemoryIsForgotten(t *testing.T) {
	var m Model
	s, span := newStream(&m, m.NewCache()), Span{Data: []byte{1, 2}, Exposed: true}
	require.NoError(t, s.run(None, None, writes(span)))
	require.Equal(t, []byte{StaleByte, StaleByte}, span.Data)
	m.Forget(span.start(), span.end())
	assert.Equal(t, []byte{1, 2}, span.Data)
	span.Data[0] = 9
	assert.NoError(t, s.run(None, None, reads(span)))
}

func TestWriteBackKeepsWhatTheHostWrote(t *testing.T) {
	var m Model
	s, span := newStream(&m, m.NewCache()), Span{Data: []byte{1, 2}, Exposed: true}
	require.NoError(t, s.run(None, Agent, writes(span)))
	copy(span.Data, []byte{3, 4})
	require.NoError(t, s.run(None, System, Footprint{}))
	assert.Equal(t, []byte{3, 4}, span.Data)
}

func TestNothingIsWithheldFromARunningKernel(t *testing.T) {
	var m Model
	cache := m.NewCache()
	s, other, span := newStream(&m, cache), newStream(&m, cache), Span{Data: []byte{1, 2}, Exposed: true}
	other.Begin()
	require.NoError(t, s.run(None, Agent, writes(span)))
	assert.Equal(t, []byte{1, 2}, span.Data)
}

func TestHistoryIsBounded(t *testing.T) {
	var m Model
	s, data := newStream(&m, m.NewCache()), bytes.Repeat([]byte{1}, 2*maxRecords*lineSize)
	for i := 0; i < len(data); i += lineSize {
		data[i] = byte(i / lineSize)
	}
	for i := 0; i < len(data); i += lineSize {
		require.NoError(t, s.run(Agent, Agent, reads(Span{Data: data[i : i+1], Exposed: true})))
		require.Empty(t, s.cache.changed(), "a sample was damaged when another took the place of the oldest")
	}
	assert.Len(t, s.records, maxRecords)
	assert.Len(t, s.cache.samples, maxSamples)
}

func TestLinesOfArgumentsAreBounded(t *testing.T) {
	var m Model
	s, data := newStream(&m, m.NewCache()), make([]byte, (maxArgumentPages+2)*pageSize)
	for i := 0; i < len(data); i += pageSize {
		require.NoError(t, s.Arguments(Span{Data: data[i : i+8], Exposed: true}, 0))
	}
	assert.Equal(t, maxArgumentPages, len(s.cache.arguments.pages)+len(s.cache.arguments.spare))
}
