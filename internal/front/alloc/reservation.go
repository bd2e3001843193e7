package alloc

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// defaultPageSize is a GPU's large page, and keeps a big cache to few pages.
const defaultPageSize = 2 << 20

// Reservation is a range of addresses that is backed page by page. Each page
// is an allocation of its own, so that any of them can be unmapped.
type Reservation struct {
	core.Memory
	PageSize  int64
	allocator *Allocator

	// ranges is locked for reading by a transfer, and for writing by Map, Protect and Unmap.
	ranges rangeLock
	driver hal.Reservation

	// mu guards the maps, whose keys are the offsets of pages. It is taken after the allocator's pagesMu.
	mu     sync.RWMutex
	mapped map[int64]mapping
	// expected counts the operations that are waiting to map each page.
	expected map[int64]int
}

// mapping is a page that has memory.
type mapping struct {
	access  hal.Access
	backing *backing
}

// backing is the memory of one or more pages, of any reservations. The allocator's pagesMu guards it.
type backing struct {
	pages int
	// counted is set once it is in the statistics, which leave out a map that fails.
	counted bool
}

// Reserve sets aside at least request.Size bytes. A pageSize of zero is the default.
func (a *Allocator) Reserve(request hal.Allocation, pageSize int64, name string) (*Reservation, error) {
	reserver, err := extension[hal.Reserver](a.device, hal.CapVirtualMemory)
	if err == nil {
		err = a.Check(request)
	}
	if err != nil {
		return nil, err
	}
	least := reserver.PageSize()
	if pageSize == 0 {
		pageSize = max(least, defaultPageSize)
	}
	switch {
	case pageSize < least || pageSize%least != 0 || pageSize > MaxSize:
		return nil, fmt.Errorf("%w: the page size %d is no multiple of %d", hal.ErrInvalidArgument, pageSize, least)
	case request.Size == 0 || request.Size > MaxSize:
		return nil, fmt.Errorf("%w: a reservation has 1 to %d bytes, not %d", hal.ErrOutOfRange, int64(MaxSize), request.Size)
	}
	request.Size = (request.Size + pageSize - 1) / pageSize * pageSize
	r := &Reservation{PageSize: pageSize, allocator: a, mapped: make(map[int64]mapping), expected: make(map[int64]int)}
	r.Describe(a.device, request)
	r.Name, r.Pages = name, r
	if err := a.device.Register(&r.Resource, r, core.Owned); err != nil {
		return nil, err
	}
	driver, err := core.MakeWithRoom(a.device, func() (hal.Reservation, error) { return reserver.Reserve(request.GPU, request.Size) })
	if err != nil {
		return nil, r.Abandon(err)
	}
	r.driver = driver
	r.SetBase(driver, 0)
	a.index(&r.Memory)
	a.accounts[r.GPU].buffers.Add(1)
	r.Release()
	return r, nil
}

// Check implements [core.Pages].
func (r *Reservation) Check(offset, length int64, write bool) error {
	return r.check(offset, length, write, true)
}

// CheckNow implements [core.Pages].
func (r *Reservation) CheckNow(offset, length int64, write bool) error {
	return r.check(offset, length, write, false)
}

func (r *Reservation) check(offset, length int64, write, passExpected bool) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for page := offset / r.PageSize * r.PageSize; length > 0 && page < offset+length; page += r.PageSize {
		switch m, ok := r.mapped[page]; {
		case passExpected && r.expected[page] > 0:
		case !ok || m.access == hal.NoAccess:
			return fmt.Errorf("%w: the page at offset %d of %v is not mapped or allows no access", hal.ErrState, page, r)
		case write && m.access == hal.ReadOnly:
			return fmt.Errorf("the page at offset %d of %v is %w", page, r, hal.ErrReadOnly)
		}
	}
	return nil
}

// Hold implements [core.Pages].
func (r *Reservation) Hold(ctx context.Context, offset, length int64, write bool) (release func(), err error) {
	if release, err = r.ranges.lock(ctx, offset, length, false); err != nil {
		return nil, err
	}
	if err := r.CheckNow(offset, length, write); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// pagesFrom is the pages of memory that starts at an offset into a reservation.
type pagesFrom struct {
	pages core.Pages
	start int64
}

// Check implements [core.Pages].
func (p pagesFrom) Check(offset, length int64, write bool) error {
	return p.pages.Check(p.start+offset, length, write)
}

// CheckNow implements [core.Pages].
func (p pagesFrom) CheckNow(offset, length int64, write bool) error {
	return p.pages.CheckNow(p.start+offset, length, write)
}

// Hold implements [core.Pages].
func (p pagesFrom) Hold(ctx context.Context, offset, length int64, write bool) (release func(), err error) {
	return p.pages.Hold(ctx, p.start+offset, length, write)
}

// DestroysSlowly implements [core.SlowObject]: each page takes calls into the kernel.
func (r *Reservation) DestroysSlowly() bool {
	const manyPages = 64
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.mapped) > manyPages
}

// Destroy implements [core.Object].
func (r *Reservation) Destroy() error {
	if r.driver == nil {
		return nil
	}
	r.allocator.unindex(&r.Memory)
	r.allocator.accounts[r.GPU].buffers.Add(-1)
	var errs []error
	for page := range r.mapped {
		errs = append(errs, r.unmapPage(page))
	}
	return errors.Join(append(errs, r.driver.Close())...)
}
