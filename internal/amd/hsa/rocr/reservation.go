package rocr

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/base/hostmem"
)

type reservation struct {
	span
	closer
	session *session
	owner   *gpu
	rules   []accessRule
	chunks  map[int64]*chunk // by offset
	agents  []agent
	// fence is a page of host memory that is mapped only for the side effect: see settle.
	fence hsa.Memory
}

// backing is the memory of one call of Map. ROCr counts its mappings too, but that
// leaves out those that allow no access, which it does not know of.
type backing struct {
	pages handle
	// chunks counts those that have the memory, in any reservation.
	chunks atomic.Int64
}

// chunk is one range of a reservation.
type chunk struct {
	*backing
	address uint64
	size    int64
	bound   bool
}

// Reserve implements [hsa.Runtime].
func (r *client) Reserve(gpu int, size int64, gpus []int) (hal.Reservation, error) {
	if err := r.require(hal.CapVirtualMemory); err != nil {
		return nil, err
	}
	// ROCr 7 loses track of memory that it is asked to map twice on one GPU.
	gpus = slices.Compact(slices.Sorted(slices.Values(append([]int{gpu}, gpus...))))
	agents, err := r.agentsOf(gpus)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(r.checkPeers(gpu, gpus), r.checkPages(0, size)); err != nil {
		return nil, err
	}
	v := &reservation{span: span{size: size}, session: r.session, owner: r.gpus[gpu], chunks: map[int64]*chunk{}, agents: agents}
	for _, a := range agents {
		v.rules = append(v.rules, accessRule{Permission: permitReadWrite, Agent: a})
	}
	if err := r.api.reserve.do(ffi.Ref(&v.address), ffi.Int(size), ffi.Arg{}, ffi.Arg{}); err != nil {
		return nil, fmt.Errorf("reserving %d bytes of addresses: %w", size, err)
	}
	unreserve := func() error { return r.api.unreserve.do(ffi.Int(v.address), ffi.Int(size)) }
	if v.fence, err = r.Allocate(hsa.Request{Pool: hsa.FineHost, GPU: gpu, Size: r.info.PageSize}); err != nil {
		return nil, errors.Join(err, unreserve())
	}
	v.release = func() error { return errors.Join(v.fence.Close(), unreserve()) }
	if err := v.settle(); err != nil { // This leaves the fence as each later call does.
		return nil, errors.Join(err, v.Close())
	}
	return v, nil
}

// settle returns when the GPUs see what ROCr has changed through their render nodes, which up to
// ROCm 7.2 it does not wait for. When /dev/kfd maps a buffer anew, it waits for the page tables,
// whose changes are made in order, and then flushes the TLBs. Neither waits for kernels.
func (v *reservation) settle() error {
	s, page := v.session, v.fence.Address()
	return errors.Join(s.allowAccess(page, []agent{v.owner.nearest.agent}), s.allowAccess(page, v.agents))
}

func (s *session) checkPages(offset, size int64) error {
	if page := s.info.PageSize; offset < 0 || size <= 0 || offset%page != 0 || size%page != 0 {
		return fmt.Errorf("%w: %d bytes at offset %d are not whole pages of %d", hal.ErrInvalidArgument, size, offset, page)
	}
	return nil
}

// checkFree returns an error unless a range is whole pages of v at which no chunk starts.
func (v *reservation) checkFree(offset, size int64) error {
	if err := v.session.checkPages(offset, size); err != nil {
		return err
	}
	if size > v.size-offset || v.chunks[offset] != nil {
		return fmt.Errorf("%w: %d bytes at offset %d are not free pages of a reservation of %d", hal.ErrOutOfRange, size, offset, v.size)
	}
	return nil
}

// Map implements [hal.Reservation].
func (v *reservation) Map(offset, size int64) error {
	if err := v.checkFree(offset, size); err != nil {
		return err
	}
	s := v.session
	pages, err := within(s, v.owner, size, func() (handle, error) {
		return get[handle](s.api.createPages, ffi.Int(v.owner.coarse), ffi.Int(size), ffi.Int(memoryPinned), ffi.Arg{})
	})
	if err != nil {
		return fmt.Errorf("backing %d bytes: %w", size, err)
	}
	return v.attach(offset, size, &backing{pages: pages})
}

// Share implements [hal.PageSharer].
func (v *reservation) Share(offset int64, source hal.Reservation, sourceOffset, size int64) error {
	from, ours := hal.Extension[*reservation](source)
	if !ours || from.owner != v.owner {
		return fmt.Errorf("%w: pages are shared only between reservations of one GPU", hal.ErrInvalidArgument)
	}
	c, err := from.chunk(sourceOffset, size)
	if err != nil {
		return err
	}
	if err := v.checkFree(offset, size); err != nil {
		return err
	}
	return v.attach(offset, size, c.backing)
}

func (v *reservation) attach(offset, size int64, b *backing) error {
	b.chunks.Add(1)
	c := &chunk{backing: b, address: v.address + uint64(offset), size: size}
	if err := v.bind(c); err != nil {
		return errors.Join(err, v.detach(c))
	}
	v.chunks[offset] = c
	return nil
}

// detach frees c's memory, unless another chunk has it.
func (v *reservation) detach(c *chunk) error {
	if left := c.chunks.Add(-1); left > 0 {
		return nil
	}
	return v.session.api.releasePages.do(ffi.Int(c.pages))
}

// Protect implements [hal.Reservation]. Whatever permission ROCr is asked for, libdrm maps the
// pages for all accesses. So NoAccess takes them out of the page tables, and ReadOnly is refused.
func (v *reservation) Protect(offset, size int64, access hal.Access) error {
	c, err := v.chunk(offset, size)
	if err != nil {
		return err
	}
	switch access {
	case hal.ReadWrite:
		return v.bind(c)
	case hal.NoAccess:
		return v.unbind(c)
	case hal.ReadOnly:
		return v.session.require(hal.CapReadOnlyPages)
	default:
		return fmt.Errorf("%w: access %d", hal.ErrInvalidArgument, access)
	}
}

// Unmap implements [hal.Reservation].
func (v *reservation) Unmap(offset, size int64) error {
	c, err := v.chunk(offset, size)
	if err != nil {
		return err
	}
	if err = v.unbind(c); c.bound {
		return err
	}
	delete(v.chunks, offset)
	return errors.Join(err, v.detach(c))
}

func (v *reservation) chunk(offset, size int64) (*chunk, error) {
	c, ok := v.chunks[offset]
	if !ok || c.size != size {
		return nil, fmt.Errorf("%w: no %d bytes were mapped at offset %d", hal.ErrNotFound, size, offset)
	}
	return c, nil
}

func (v *reservation) bind(c *chunk) error {
	if c.bound {
		return nil
	}
	if err := hostmem.CheckMapping(0); err != nil { // ROCr maps each chunk for the CPU too.
		return err
	}
	api := v.session.api
	if err := api.bind.do(ffi.Int(c.address), ffi.Int(c.size), ffi.Arg{}, ffi.Int(c.pages), ffi.Arg{}); err != nil {
		return err
	}
	c.bound = true
	err := api.open.do(ffi.Int(c.address), ffi.Int(c.size), ffi.Slice(v.rules), ffi.Int(len(v.rules)))
	if err == nil {
		err = v.settle()
	}
	if err != nil {
		return errors.Join(err, v.unbind(c))
	}
	return nil
}

func (v *reservation) unbind(c *chunk) error {
	if !c.bound {
		return nil
	}
	if err := v.session.api.unbind.do(ffi.Int(c.address), ffi.Int(c.size)); err != nil {
		return err
	}
	c.bound = false
	return v.settle()
}
