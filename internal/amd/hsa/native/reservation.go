//go:build linux

package native

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// reservation is a span that is backed range by range. /dev/kfd fixes a buffer's permissions for
// good, so the ranges are mapped through the render nodes, which can change them.
type reservation struct {
	session   *session
	addresses *span
	owner     *device
	devices   []*device
	ranges    map[int64]*backing // by offset
	// fence is a page that is mapped only for the side effect: see settle.
	fence *block
}

// backing is the memory of one range.
type backing struct {
	// block has no address. It holds the memory's place in the kernel's accounts.
	block *block
	size  int64
	views []*view
}

// view is a backing as one render node knows it.
type view struct {
	render int
	handle uint32
	mapped bool
}

func (s *session) Reserve(gpu int, size int64, gpus []int) (hal.Reservation, error) {
	if need, missing := s.info.Missing[hal.CapVirtualMemory]; missing {
		return nil, &hal.UnsupportedError{Feature: fmt.Sprintf("%v on %s", hal.CapVirtualMemory, s.info.Name), Need: need}
	}
	owner, err := s.device(gpu)
	if err != nil {
		return nil, err
	}
	devices, err := s.accessors(append([]int{gpu}, gpus...), gpu)
	if err != nil {
		return nil, err
	}
	addresses, err := reserve(uint64(max(size, 0)), kfd.PageSize)
	if err != nil {
		return nil, fmt.Errorf("reserve %d bytes: %w", size, err)
	}
	fence, err := s.allocateFor(kfd.PageSize, residentMemory, devices...)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("reserve %d bytes: %w", size, err), addresses.release())
	}
	return &reservation{session: s, addresses: addresses, owner: owner, devices: devices, ranges: map[int64]*backing{}, fence: fence}, nil
}

// settle returns when the GPUs see what their render nodes have changed, which those do not wait
// for. When /dev/kfd maps a buffer anew, it waits for the page tables, whose changes are made in
// order, and then flushes the TLBs.
func (r *reservation) settle() error {
	_, err := r.fence.revoke()
	return errors.Join(err, r.fence.grant(r.devices...))
}

func (r *reservation) Address() uint64 { return r.addresses.address() }

func (r *reservation) Size() int64 { return int64(r.addresses.size) }

func (r *reservation) Bytes() []byte { return nil }

func (r *reservation) Map(offset, size int64) error {
	if offset < 0 || size <= 0 || size > r.Size()-offset || (offset|size)%kfd.PageSize != 0 || r.ranges[offset] != nil {
		return fmt.Errorf("%w: %d bytes at %d are not free pages of a reservation of %d", hal.ErrOutOfRange, size, offset, r.Size())
	}
	block, _, err := r.session.register(&span{size: uint64(size)}, r.owner, deviceMemory, 0)
	if err != nil {
		return fmt.Errorf("map %d bytes: %w", size, err)
	}
	b := &backing{block: block, size: size}
	r.ranges[offset] = b
	if err = r.share(b); err == nil {
		err = r.Protect(offset, size, hal.ReadWrite)
	}
	if err != nil {
		return errors.Join(exhausted(err), r.Unmap(offset, size))
	}
	return nil
}

// share gives each device's render node a handle to b.
func (r *reservation) share(b *backing) (err error) {
	fd, err := b.block.exportDMABuf()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.NewSyscallError("close", unix.Close(fd))) }()
	for _, d := range r.devices {
		args := kfd.PrimeFDToHandleArgs{FD: int32(fd)}
		if err := kfd.Call(r.session.sys, d.render, &args); err != nil {
			return err
		}
		b.views = append(b.views, &view{render: d.render, handle: args.Handle})
	}
	return nil
}

func (r *reservation) find(offset, size int64) (*backing, error) {
	b := r.ranges[offset]
	if b == nil || b.size != size {
		return nil, fmt.Errorf("%w: no range of %d bytes is mapped at %d", hal.ErrNotFound, size, offset)
	}
	return b, nil
}

func (r *reservation) Protect(offset, size int64, access hal.Access) error {
	b, err := r.find(offset, size)
	if err != nil {
		return err
	}
	flags := kfd.VAReadable | kfd.VAExecutable
	if access == hal.ReadWrite {
		flags |= kfd.VAWritable
	}
	for _, v := range b.views {
		args := kfd.GEMVAArgs{Handle: v.handle, Operation: kfd.VAUnmap, Address: r.Address() + uint64(offset), Size: uint64(size)}
		if v.mapped {
			if err := kfd.Call(r.session.sys, v.render, &args); err != nil {
				return err
			}
			v.mapped = false
		}
		if access != hal.NoAccess {
			args.Operation, args.Flags = kfd.VAMap, flags
			if err := kfd.Call(r.session.sys, v.render, &args); err != nil {
				return err
			}
			v.mapped = true
		}
	}
	return r.settle()
}

func (r *reservation) Unmap(offset, size int64) error {
	b, err := r.find(offset, size)
	if err != nil {
		return err
	}
	delete(r.ranges, offset)
	var errs []error
	for _, v := range b.views {
		// Its mapping goes with the handle.
		_, err := undo(r.session.sys, v.render, &kfd.GEMCloseArgs{Handle: v.handle})
		errs = append(errs, err)
	}
	return errors.Join(append(errs, r.settle(), b.block.free())...)
}

func (r *reservation) Close() error {
	var errs []error
	for offset, b := range r.ranges {
		errs = append(errs, r.Unmap(offset, b.size))
	}
	return errors.Join(append(errs, r.fence.free(), r.addresses.release())...)
}
