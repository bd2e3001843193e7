package coherence

import (
	"bytes"
	"slices"

	"github.com/gohal/gohal/internal/sim/hostos"
)

// The CPU's writes to VRAM can linger in its write-combining buffers and in the GPU's host data
// path, which no packet's fence reaches. They are sure to have arrived only after a flush.
//
// Neither the writes nor the flush can be seen, so a program that wants this rule tells the model
// of each flush. The model then samples the pages that are likely to be written next. Bytes that
// differ from such a sample, and that no GPU wrote, were written after the last flush.

const (
	maxWatched = 32 // pages, of all GPUs
	// pagesAhead is how far a ring of arguments is watched past its latest block.
	pagesAhead = 4
)

// watchedPage is a page of VRAM as it was at its GPU's last flush, or later.
type watchedPage struct {
	sample
	gpu uint32
	// arguments is set for a page of arguments. The host writes there all the time, so it is
	// compared only block by block.
	arguments bool
}

// now returns the page itself, which is never Go's memory.
func (p *watchedPage) now() []byte { return hostos.Slice[byte](p.start, pageSize) }

// ExpectFlushes turns the rule on. The program calls [Model.Flushed] for each flush from then on.
func (m *Model) ExpectFlushes() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expectsFlushes = !m.Lenient
}

// Flushed says that the host's writes to the VRAM of a GPU have arrived.
func (m *Model) Flushed(gpu uint32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, page := range m.watched {
		if page.gpu == gpu {
			copy(page.held, page.now())
		}
	}
}

// Mapped says that a GPU can now use the memory that starts with s, which the host may be about to fill.
func (m *Model) Mapped(s Span) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watchStarts(spans{s})
}

// watchStarts watches the first page of the first few spans of l that need a flush.
func (m *Model) watchStarts(l spans) {
	taken := 0
	for _, s := range l {
		if m.expectsFlushes && s.BehindBAR != 0 && taken < samplesPerList {
			m.watch(s.start()&^(pageSize-1), s.BehindBAR)
			taken++
		}
	}
}

// watch returns the page at a host address, and makes it the last to be forgotten.
func (m *Model) watch(start uint64, gpu uint32) *watchedPage {
	i := slices.IndexFunc(m.watched, func(page *watchedPage) bool { return page.start == start })
	if i < 0 {
		if i = 0; len(m.watched) < maxWatched {
			m.watched = slices.Insert(m.watched, 0, new(watchedPage))
		}
		page := m.watched[0]
		page.gpu, page.arguments = gpu, false
		page.take(extent{start, start + pageSize})
	}
	page := m.watched[i]
	m.watched = append(slices.Delete(m.watched, i, i+1), page)
	return page
}

// unflushedArguments returns the first bytes of block that were written after the last flush. It
// also watches what follows block, up to the host address memoryEnd.
func (m *Model) unflushedArguments(block Span, memoryEnd uint64) (Span, bool) {
	if !m.expectsFlushes || block.BehindBAR == 0 {
		return Span{}, false
	}
	pages := block.extent().widened(pageSize)
	for start := pages.start; start < min(pages.end+pagesAhead*pageSize, memoryEnd); start += pageSize {
		page := m.watch(start, block.BehindBAR)
		page.arguments = true
		if s, found := block.firstChange(start, page.held); found {
			return s, true
		}
	}
	return Span{}, false
}

// unflushed returns the bytes, other than arguments, that were written after the last flush.
func (m *Model) unflushed() (changes []extent) {
	for _, page := range m.watched {
		if !page.arguments && !bytes.Equal(page.held, page.now()) {
			changes = page.appendChanges(changes)
		}
	}
	return changes
}

// arrived notes that a GPU has written l, which needs no flush.
func (m *Model) arrived(l spans) {
	for _, page := range m.watched {
		for _, s := range l.touching(page.extent) {
			common := s.extent().within(page.extent)
			copy(page.held[common.start-page.start:], s.clip(common.start, common.end).Data)
		}
	}
}
