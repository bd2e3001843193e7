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
// recorded. A kernel may be given the whole range; if it touches a page that it
// must not, the device faults. So does work that was still waiting when its pages
// were taken away, except that a transfer through staging memory only fails.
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
func (r *Reservation) Buffer() *buffer.Buffer { return owner(&r.state.Memory) }

// PageSize returns the unit of mapping, in bytes.
func (r *Reservation) PageSize() int64 { return r.state.PageSize }

// Map backs unmapped pages with memory of undefined contents, all or none.
func (r *Reservation) Map(ctx context.Context, offset, length int64) error {
	return failed("map", r.state.Map(ctx, offset, length))
}

// Protect changes what work may do with mapped pages. It first waits as
// [Reservation.Unmap] does. [hal.ReadOnly] needs [hal.CapReadOnlyPages].
func (r *Reservation) Protect(ctx context.Context, offset, length int64, access hal.Access) error {
	return failed("protect", r.state.Protect(ctx, offset, length, access))
}

// Unmap frees the memory of mapped pages. It first waits for the work that the
// device is running, and for transfers of files and slices that have begun on
// those pages. It does not wait for work that is itself still waiting.
func (r *Reservation) Unmap(ctx context.Context, offset, length int64) error {
	return failed("unmap", r.state.Unmap(ctx, offset, length))
}

// Close frees all pages and the addresses, as closing a buffer does.
func (r *Reservation) Close() error {
	if r == nil {
		return nil
	}
	return r.Buffer().Close()
}

// failed names the call in an error.
func failed(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", call, err)
}
