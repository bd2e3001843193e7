package device

import (
	"context"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/alloc"
)

// ReserveParams adjusts a reservation.
type ReserveParams struct {
	// GPU is the index of the GPU whose memory will back it.
	GPU int
	// PageSize is the unit of mapping. Zero means 2 MiB.
	PageSize int64
	// Name appears in errors, fault reports and leak reports.
	Name string
}

// Reservation is a range of device addresses whose pages get and lose memory
// one by one, so that a cache can grow in place. Offsets and lengths are whole
// pages.
//
// Transfers are refused unless their pages allow them when they are submitted or
// recorded, or a [Queue.Map] of them is waiting. One whose pages are gone when its
// turn comes fails. A kernel may be given the whole range; if it touches a page that
// it must not, the device faults. So does a transfer that was recorded with its pages.
type Reservation struct{ state *alloc.Reservation }

// Reserve sets aside size bytes of addresses, rounded up to whole pages, and no
// memory. It needs [hal.CapVirtualMemory].
func (d *Device) Reserve(ctx context.Context, size int64, params ReserveParams) (*Reservation, error) {
	if err := d.usable(ctx); err != nil {
		return nil, failed("reserve", err)
	}
	state, err := d.allocator.Reserve(hal.Allocation{Size: size, GPU: params.GPU}, params.PageSize, params.Name)
	if err != nil {
		return nil, failed("reserve", err)
	}
	d.logCall("reserve", state.String())
	return &Reservation{state}, nil
}

// Buffer returns the whole range. Closing it closes the reservation.
func (r *Reservation) Buffer() *buffer.Buffer {
	if r == nil || r.state == nil {
		return nil
	}
	return owner(&r.state.Memory)
}

// PageSize returns the unit of mapping, in bytes.
func (r *Reservation) PageSize() int64 {
	if r.Buffer() == nil {
		return 0
	}
	return r.state.PageSize
}

var errNilReservation = fmt.Errorf("%w: the reservation is nil, or was not made by a device", hal.ErrInvalidArgument)

// check returns an error unless r is open, and the range is whole pages of it.
func (r *Reservation) check(offset, length int64) error {
	if r.Buffer() == nil {
		return errNilReservation
	}
	return r.state.CheckRange(offset, length)
}

// Map backs unmapped pages with memory of undefined contents, all or none. It waits
// for no work, except as [Device.Allocate] does.
func (r *Reservation) Map(ctx context.Context, offset, length int64) error {
	err := r.check(offset, length)
	if err == nil {
		err = r.state.Map(ctx, offset, length)
	}
	return failed("map", err)
}

// Share is Map with the memory that source has from sourceOffset on, so that both ranges
// hold the same bytes. Source may be r, and has the same GPU and page size. Each range has
// its own protection, and the memory is freed when the last is unmapped. The checks for
// overlapping accesses go by address, so they do not see that the ranges are one.
// It needs [hal.CapSharedPages].
func (r *Reservation) Share(ctx context.Context, offset int64, source *Reservation, sourceOffset, length int64) error {
	err := r.check(offset, length)
	if err == nil && source.Buffer() == nil {
		err = failed("the source", errNilReservation)
	}
	if err == nil {
		err = r.state.Share(ctx, offset, source.state, sourceOffset, length)
	}
	return failed("share", err)
}

// Protect changes what work may do with mapped pages. It first waits as
// [Reservation.Unmap] does. [hal.ReadOnly] needs [hal.CapReadOnlyPages].
func (r *Reservation) Protect(ctx context.Context, offset, length int64, access hal.Access) error {
	err := r.check(offset, length)
	if err == nil {
		err = r.state.Protect(ctx, offset, length, access)
	}
	return failed("protect", err)
}

// Unmap frees the memory of mapped pages. It first waits for the work that the device
// has and that was given some of those pages, or any raw pointer, and for transfers of
// files and slices that have begun on them. It waits for no other work, and not for work
// that is itself still waiting. So a kernel that finds pages through addresses in memory
// must also be given them as a buffer, or be waited for.
func (r *Reservation) Unmap(ctx context.Context, offset, length int64) error {
	err := r.check(offset, length)
	if err == nil {
		err = r.state.Unmap(ctx, offset, length)
	}
	return failed("unmap", err)
}

// Close frees all pages and the addresses, as closing a buffer does.
func (r *Reservation) Close() error { return r.Buffer().Close() }

// failed names the call in an error.
func failed(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", call, err)
}
