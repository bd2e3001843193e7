package coherence

import "github.com/gohal/gohal/internal/sim/hostos"

// A kernel's arguments are read through L2 like any other memory, unless that is uncached, and only
// a system-scope acquire is sure to drop them from there. A runtime's ring of them is too long for
// samples, so a cache remembers every line that has held arguments since its last such acquire.

const (
	pageSize = 4096
	// maxArgumentPages is 8 MiB for each GPU.
	maxArgumentPages = 2048
)

// argumentLines are the lines of arguments that one GPU has cached.
type argumentLines struct {
	pages map[uint64]*argumentPage // by host address
	spare []*argumentPage
}

type argumentPage struct {
	cached uint32 // a bit for each line
	held   [pageSize]byte
}

// Arguments brings in the arguments of a dispatch that has just been launched. The memory that they
// are in ends at the host address memoryEnd. The error is a [*Report].
func (q *Queue) Arguments(block Span, memoryEnd uint64) error {
	m := q.model
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writeBack(q.cache)
	if m.Lenient {
		return nil
	}
	if s, found := m.unflushedArguments(block, memoryEnd); found {
		return &Report{Problem: Unflushed, Addr: s.Addr, Size: uint64(len(s.Data)), Arguments: true}
	}
	if !block.Exposed {
		return nil
	}
	if s, found := q.cache.arguments.load(block); found {
		return &Report{Problem: HostWrite, Addr: s.Addr, Size: uint64(len(s.Data)), Scope: System, Arguments: true}
	}
	return nil
}

// load caches the lines of block, and returns the first of its bytes that a line already held otherwise.
func (a *argumentLines) load(block Span) (stale Span, found bool) {
	lines := block.extent().widened(lineSize)
	for line := lines.start; line < lines.end; line += lineSize {
		page, offset := a.page(line&^(pageSize-1)), line%pageSize
		held, bit := page.held[offset:][:lineSize], uint32(1)<<(offset/lineSize)
		if page.cached&bit == 0 {
			page.cached |= bit
			hostos.Peek(held, line)
		} else if stale, found = block.firstChange(line, held); found {
			break
		}
	}
	return stale, found
}

func (a *argumentLines) page(start uint64) *argumentPage {
	if page := a.pages[start]; page != nil {
		return page
	}
	if len(a.pages) == maxArgumentPages {
		a.clear()
	}
	if a.pages == nil {
		a.pages = map[uint64]*argumentPage{}
	}
	var page *argumentPage
	if last := len(a.spare) - 1; last >= 0 {
		page, a.spare = a.spare[last], a.spare[:last]
	} else {
		page = new(argumentPage)
	}
	page.cached, a.pages[start] = 0, page
	return page
}

func (a *argumentLines) clear() {
	for _, page := range a.pages {
		a.spare = append(a.spare, page)
	}
	clear(a.pages)
}

// drop forgets the lines that hold any of e.
func (a *argumentLines) drop(e extent) {
	pages := e.widened(pageSize)
	if pages.end-pages.start > pageSize*uint64(len(a.pages)) {
		for start, page := range a.pages {
			page.drop(start, e)
		}
		return
	}
	for start := pages.start; start < pages.end; start += pageSize {
		if page := a.pages[start]; page != nil {
			page.drop(start, e)
		}
	}
}

func (p *argumentPage) drop(start uint64, e extent) {
	lines := e.widened(lineSize).within(extent{start, start + pageSize})
	for line := lines.start; line < lines.end; line += lineSize {
		p.cached &^= 1 << ((line - start) / lineSize)
	}
}
