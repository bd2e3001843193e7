package alloc

import (
	"context"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// CheckRange returns an error unless r is open, and the range is whole pages of it.
func (r *Reservation) CheckRange(offset, length int64) error {
	if r.Closed() {
		return r.ClosedError()
	}
	if _, err := r.Whole.Sub(offset, length); err != nil {
		return err
	}
	if offset%r.PageSize != 0 || length%r.PageSize != 0 {
		return fmt.Errorf("%w: %d bytes at offset %d are not whole pages of %d", hal.ErrInvalidArgument, length, offset, r.PageSize)
	}
	return nil
}

// change calls f with a range locked, which has passed CheckRange. Its pages must all be
// mapped if mapped is set, and all unmapped otherwise.
func (r *Reservation) change(ctx context.Context, offset, length int64, mapped bool, f func() error) error {
	if err := r.Retain(); err != nil {
		return err
	}
	defer r.Release()
	unlock, err := r.ranges.lock(ctx, offset, length, true)
	if err != nil {
		return err
	}
	defer unlock()
	if err := r.requireMapped(offset, length, mapped); err != nil {
		return err
	}
	if mapped {
		if err := r.Device().Work.AwaitUsers(ctx, r.Whole.Part(offset, length)); err != nil {
			return err
		}
	}
	return f()
}

func (r *Reservation) requireMapped(offset, length int64, mapped bool) error {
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

// ExpectMap lets transfers to a range be submitted before it is mapped, until end is called.
func (r *Reservation) ExpectMap(offset, length int64) (end func(), err error) {
	if err := r.allocator.fits(hal.Allocation{Size: length, GPU: r.GPU}); err != nil {
		return nil, err
	}
	count := func(change int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for page := offset; page < offset+length; page += r.PageSize {
			if r.expected[page] += change; r.expected[page] == 0 {
				delete(r.expected, page)
			}
		}
	}
	count(1)
	return func() { count(-1) }, nil
}

// Map backs a range with new memory, wholly or not at all.
func (r *Reservation) Map(ctx context.Context, offset, length int64) error {
	request := hal.Allocation{Size: length, GPU: r.GPU}
	if err := r.allocator.fits(request); err != nil {
		return err
	}
	return r.change(ctx, offset, length, false, func() error {
		try := func() error {
			return r.mapPages(ctx, offset, length, func(page int64) (*backing, error) { return new(backing), r.driver.Map(page, r.PageSize) })
		}
		return r.allocator.retry(ctx, request, try(), try)
	})
}

// Share backs a range with the memory of source's pages, wholly or not at all.
func (r *Reservation) Share(ctx context.Context, offset int64, source *Reservation, sourceOffset, length int64) error {
	device := r.Device()
	sharer, implemented := hal.Extension[hal.PageSharer](r.driver)
	if err := device.Info.Require(hal.CapSharedPages); err != nil {
		return err
	} else if !implemented {
		return core.Unimplemented(hal.CapSharedPages)
	}
	if err := source.lendTo(r, sourceOffset, length); err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	defer source.Release()
	share := func(page int64) (*backing, error) {
		from := sourceOffset + page - offset
		if err := source.requireMapped(from, r.PageSize, true); err != nil { // It may have been unmapped since.
			return nil, fmt.Errorf("the source: %w", err)
		}
		return source.backingAt(from), sharer.Share(page, source.driver, from, r.PageSize)
	}
	return r.change(ctx, offset, length, false, func() error {
		return device.WithRoom(func() error { return r.mapPages(ctx, offset, length, share) })
	})
}

// lendTo takes a reference to r, if target can share a range of it.
func (r *Reservation) lendTo(target *Reservation, offset, length int64) error {
	if err := target.Device().Owns(&r.Resource); err != nil {
		return err
	}
	switch {
	case r.GPU != target.GPU:
		return fmt.Errorf("%w: its memory is on GPU %d, not %d", hal.ErrMemoryType, r.GPU, target.GPU)
	case r.PageSize != target.PageSize:
		return fmt.Errorf("%w: its pages have %d bytes, not %d", hal.ErrInvalidArgument, r.PageSize, target.PageSize)
	}
	if err := r.CheckRange(offset, length); err != nil {
		return err
	}
	if err := r.requireMapped(offset, length, true); err != nil {
		return err
	}
	return r.Acquire()
}

// mapPages maps all pages of a range, or none. Each gets its memory from back, which is
// called with pagesMu held.
func (r *Reservation) mapPages(ctx context.Context, offset, length int64, back func(page int64) (*backing, error)) error {
	for page := offset; page < offset+length; page += r.PageSize {
		err := ctx.Err()
		if err == nil {
			err = r.mapPage(page, back)
		}
		if err != nil {
			for done := offset; done < page; done += r.PageSize {
				r.Device().DeferError(r.unmapPage(done))
			}
			return err
		}
	}
	// Only now do transfers get in, so none can be using a page that is taken back.
	for page := offset; page < offset+length; page += r.PageSize {
		r.count(r.backingAt(page))
		r.setAccess(page, hal.ReadWrite)
	}
	return nil
}

func (r *Reservation) count(memory *backing) {
	r.allocator.pagesMu.Lock()
	defer r.allocator.pagesMu.Unlock()
	if !memory.counted {
		memory.counted = true
		r.account(r.PageSize)
	}
}

func (r *Reservation) mapPage(page int64, back func(page int64) (*backing, error)) error {
	r.allocator.pagesMu.Lock()
	defer r.allocator.pagesMu.Unlock()
	memory, err := back(page)
	if err != nil {
		return err
	}
	memory.pages++
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mapped[page] = mapping{access: hal.NoAccess, backing: memory}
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
			r.allocator.pagesMu.Lock()
			err := r.driver.Protect(page, r.PageSize, access)
			r.allocator.pagesMu.Unlock()
			if err != nil {
				return err
			}
			r.setAccess(page, access)
		}
		return nil
	})
}

// Unmap takes the memory from a mapped range, and frees what no other page shares.
func (r *Reservation) Unmap(ctx context.Context, offset, length int64) error {
	return r.change(ctx, offset, length, true, func() error {
		defer r.Device().NoteFree()
		for page := offset; page < offset+length; page += r.PageSize {
			if err := r.unmapPage(page); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *Reservation) unmapPage(page int64) error {
	r.allocator.pagesMu.Lock()
	defer r.allocator.pagesMu.Unlock()
	if err := r.driver.Unmap(page, r.PageSize); err != nil {
		return err
	}
	memory := r.backingAt(page)
	if memory.pages--; memory.pages == 0 && memory.counted {
		r.account(-r.PageSize)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.mapped, page)
	return nil
}

func (r *Reservation) backingAt(page int64) *backing {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.mapped[page].backing
}

func (r *Reservation) setAccess(page int64, access hal.Access) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mapped[page] = mapping{access: access, backing: r.mapped[page].backing}
}

func (r *Reservation) account(bytes int64) {
	account := &r.allocator.accounts[r.GPU]
	account.use(bytes)
	account.dedicated.Add(bytes)
}
