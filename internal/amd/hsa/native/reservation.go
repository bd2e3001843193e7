//go:build linux

package native

import (
	"errors"
	"fmt"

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
	ranges    map[int64]*mapping // by offset
	// fence is a page that is mapped only for the side effect: see settle.
	fence *block
}

// mapping is one range of a reservation.
type mapping struct {
	*backing
	address uint64
	// entries holds the permissions in each GPU's page table, or zero where there is no entry.
	entries map[*device]kfd.VAFlags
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
	return &reservation{session: s, addresses: addresses, owner: owner, devices: devices, ranges: map[int64]*mapping{}, fence: fence}, nil
}

// settle returns when the GPUs see what their render nodes have changed, which those do not wait
// for. When /dev/kfd maps a buffer anew, it waits for the page tables, whose changes are made in
// order, and then flushes the TLBs. Neither waits for kernels: Linux holds such changes back only
// for work that was submitted through it, and a queue's packets are not.
func (r *reservation) settle() error {
	_, err := r.fence.revoke()
	return errors.Join(err, r.fence.grant(r.devices...))
}

func (r *reservation) Address() uint64 { return r.addresses.address() }

func (r *reservation) Size() int64 { return int64(r.addresses.size) }

func (r *reservation) Bytes() []byte { return nil }

func (r *reservation) Map(offset, size int64) error {
	if err := r.checkFree(offset, size); err != nil {
		return err
	}
	b, err := r.session.newBacking(r.owner, size)
	if err != nil {
		return fmt.Errorf("map %d bytes: %w", size, err)
	}
	return r.attach(offset, b)
}

// Share implements [hal.PageSharer].
func (r *reservation) Share(offset int64, source hal.Reservation, sourceOffset, size int64) error {
	from, ours := hal.Extension[*reservation](source)
	if !ours || from.owner != r.owner {
		return fmt.Errorf("%w: pages are shared only between reservations of one GPU", hal.ErrInvalidArgument)
	}
	m, err := from.find(sourceOffset, size)
	if err != nil {
		return err
	}
	if err := r.checkFree(offset, size); err != nil {
		return err
	}
	m.retain()
	return r.attach(offset, m.backing)
}

func (r *reservation) checkFree(offset, size int64) error {
	if offset < 0 || size <= 0 || size > r.Size()-offset || (offset|size)%kfd.PageSize != 0 || r.ranges[offset] != nil {
		return fmt.Errorf("%w: %d bytes at %d are not free pages of a reservation of %d", hal.ErrOutOfRange, size, offset, r.Size())
	}
	return nil
}

// attach maps b for all accesses. It takes over a reference to b even if it fails.
func (r *reservation) attach(offset int64, b *backing) error {
	r.ranges[offset] = &mapping{backing: b, address: r.Address() + uint64(offset), entries: map[*device]kfd.VAFlags{}}
	if err := r.Protect(offset, b.size(), hal.ReadWrite); err != nil {
		return errors.Join(exhausted(err), r.Unmap(offset, b.size()))
	}
	return nil
}

func (r *reservation) find(offset, size int64) (*mapping, error) {
	m := r.ranges[offset]
	if m == nil || m.size() != size {
		return nil, fmt.Errorf("%w: no range of %d bytes is mapped at %d", hal.ErrNotFound, size, offset)
	}
	return m, nil
}

func (r *reservation) Protect(offset, size int64, access hal.Access) error {
	m, err := r.find(offset, size)
	if err != nil {
		return err
	}
	var flags kfd.VAFlags
	if access != hal.NoAccess {
		flags = kfd.VAReadable | kfd.VAExecutable
	}
	if access == hal.ReadWrite {
		flags |= kfd.VAWritable
	}
	for _, d := range r.devices {
		if m.entries[d] == flags {
			continue
		}
		if err := r.removeEntry(m, d); err != nil {
			return err
		}
		if flags != 0 {
			if err := r.addEntry(m, d, flags); err != nil {
				return err
			}
		}
	}
	return r.settle()
}

func (r *reservation) addEntry(m *mapping, d *device, flags kfd.VAFlags) error {
	handle, err := m.handleOn(d)
	if err != nil {
		return err
	}
	args := kfd.GEMVAArgs{Handle: handle, Operation: kfd.VAMap, Flags: flags, Address: m.address, Size: uint64(m.size())}
	if err = kfd.Call(r.session.sys, d.render, &args); err == nil {
		m.entries[d] = flags
	}
	return err
}

func (r *reservation) removeEntry(m *mapping, d *device) error {
	if m.entries[d] == 0 {
		return nil
	}
	handle, err := m.handleOn(d)
	if err != nil {
		return err
	}
	args := kfd.GEMVAArgs{Handle: handle, Operation: kfd.VAUnmap, Address: m.address, Size: uint64(m.size())}
	done, err := undo(r.session.sys, d.render, &args)
	if done {
		delete(m.entries, d)
	}
	return err
}

func (r *reservation) Unmap(offset, size int64) error {
	m, err := r.find(offset, size)
	if err != nil {
		return err
	}
	delete(r.ranges, offset)
	var errs []error
	for _, d := range r.devices {
		errs = append(errs, r.removeEntry(m, d))
	}
	return errors.Join(append(errs, r.settle(), m.release())...)
}

func (r *reservation) Close() error {
	var errs []error
	for offset, m := range r.ranges {
		errs = append(errs, r.Unmap(offset, m.size()))
	}
	return errors.Join(append(errs, r.fence.free(), r.addresses.release())...)
}
