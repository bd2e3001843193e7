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
	// driverMu keeps calls of the driver from overlapping.
	driverMu sync.Mutex
	driver   hal.Reservation
	// mu guards mapped, which holds each backed page's access by offset.
	mu     sync.RWMutex
	mapped map[int64]hal.Access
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
	r := &Reservation{PageSize: pageSize, allocator: a, mapped: make(map[int64]hal.Access)}
	r.Describe(a.device, request)
	r.Name, r.Pages = name, r
	if err := a.device.Register(&r.Resource, r, core.Owned); err != nil {
		return nil, err
	}
	driver, err := reserver.Reserve(request.GPU, request.Size)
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
	r.mu.RLock()
	defer r.mu.RUnlock()
	for page := offset / r.PageSize * r.PageSize; length > 0 && page < offset+length; page += r.PageSize {
		switch access, ok := r.mapped[page]; {
		case !ok || access == hal.NoAccess:
			return fmt.Errorf("%w: the page at offset %d of %v is not mapped or allows no access", hal.ErrState, page, r)
		case write && access == hal.ReadOnly:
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
	if err := r.Check(offset, length, write); err != nil {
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

// Hold implements [core.Pages].
func (p pagesFrom) Hold(ctx context.Context, offset, length int64, write bool) (release func(), err error) {
	return p.pages.Hold(ctx, p.start+offset, length, write)
}

// change calls f with the range locked. The range must be whole pages, all of them
// mapped if mapped is set, and all unmapped otherwise.
func (r *Reservation) change(ctx context.Context, offset, length int64, mapped bool, f func() error) error {
	if err := r.Acquire(); err != nil {
		return err
	}
	defer r.Release()
	if _, err := r.Whole.Sub(offset, length); err != nil {
		return err
	}
	if offset%r.PageSize != 0 || length%r.PageSize != 0 {
		return fmt.Errorf("%w: %d bytes at offset %d are not whole pages of %d", hal.ErrInvalidArgument, length, offset, r.PageSize)
	}
	if !mapped {
		if err := r.allocator.fits(hal.Allocation{Size: length, GPU: r.GPU}); err != nil {
			return err
		}
	}
	unlock, err := r.ranges.lock(ctx, offset, length, true)
	if err != nil {
		return err
	}
	defer unlock()
	if err := r.expect(offset, length, mapped); err != nil {
		return err
	}
	if mapped {
		// Wait for issued work, which may be using the pages. On a lost device none runs.
		if err := r.Device().Drain(ctx); err != nil && !errors.Is(err, hal.ErrDeviceLost) {
			return err
		}
	}
	return f()
}

func (r *Reservation) expect(offset, length int64, mapped bool) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for page := offset; page < offset+length; page += r.PageSize {
		if _, ok := r.mapped[page]; ok && !mapped {
			return fmt.Errorf("%w: the page at offset %d is already mapped", hal.ErrState, page)
		} else if !ok && mapped {
			return fmt.Errorf("%w: the page at offset %d is not mapped", hal.ErrState, page)
		}
	}
	return nil
}

func (r *Reservation) call(f func() error) error {
	r.driverMu.Lock()
	defer r.driverMu.Unlock()
	return f()
}

// Map backs a range, wholly or not at all.
func (r *Reservation) Map(ctx context.Context, offset, length int64) error {
	return r.change(ctx, offset, length, false, func() error {
		try := func() error { return r.mapPages(ctx, offset, length) }
		if err := r.allocator.retry(ctx, hal.Allocation{Size: length, GPU: r.GPU}, try(), try); err != nil {
			return err
		}
		for page := offset; page < offset+length; page += r.PageSize {
			r.setAccess(page, hal.ReadWrite)
		}
		r.account(length)
		return nil
	})
}

// mapPages has the driver map all pages of a range, or none.
func (r *Reservation) mapPages(ctx context.Context, offset, length int64) error {
	for page := offset; page < offset+length; page += r.PageSize {
		err := ctx.Err()
		if err == nil {
			err = r.call(func() error { return r.driver.Map(page, r.PageSize) })
		}
		if err != nil {
			for done := offset; done < page; done += r.PageSize {
				r.Device().DeferError(r.call(func() error { return r.driver.Unmap(done, r.PageSize) }))
			}
			return err
		}
	}
	return nil
}

// Protect changes what kernels may do with a mapped range.
func (r *Reservation) Protect(ctx context.Context, offset, length int64, access hal.Access) error {
	if access > hal.NoAccess {
		return fmt.Errorf("%w: access %d", hal.ErrInvalidArgument, access)
	}
	if access == hal.ReadOnly {
		if err := r.Device().Info.Require(hal.CapReadOnlyPages); err != nil {
			return err
		}
	}
	return r.change(ctx, offset, length, true, func() error {
		for page := offset; page < offset+length; page += r.PageSize {
			if err := r.call(func() error { return r.driver.Protect(page, r.PageSize, access) }); err != nil {
				return err
			}
			r.setAccess(page, access)
		}
		return nil
	})
}

// Unmap frees the memory of a mapped range.
func (r *Reservation) Unmap(ctx context.Context, offset, length int64) error {
	return r.change(ctx, offset, length, true, func() error { return r.unmap(offset, length) })
}

func (r *Reservation) unmap(offset, length int64) error {
	for page := offset; page < offset+length; page += r.PageSize {
		if err := r.call(func() error { return r.driver.Unmap(page, r.PageSize) }); err != nil {
			return err
		}
		r.mu.Lock()
		delete(r.mapped, page)
		r.mu.Unlock()
		r.account(-r.PageSize)
	}
	return nil
}

func (r *Reservation) setAccess(page int64, access hal.Access) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mapped[page] = access
}

func (r *Reservation) account(bytes int64) {
	account := &r.allocator.accounts[r.GPU]
	account.use(bytes)
	account.dedicated.Add(bytes)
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
		errs = append(errs, r.unmap(page, r.PageSize))
	}
	return errors.Join(append(errs, r.driver.Close())...)
}
