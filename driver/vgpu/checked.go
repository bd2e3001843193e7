package vgpu

import (
	"context"
	"errors"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/sim/bounds"
)

const (
	// guardBytes lie unused after each buffer, so that no other starts there.
	guardBytes = hal.Alignment
	// Freed memory is held back up to these bounds, so that a stale pointer does
	// not find a new buffer at its address.
	quarantineBuffers, quarantineBytes = 256, 64 << 20
)

// checkedDevice tells the machine the exact bounds of every buffer and binding.
type checkedDevice struct {
	*device

	mu sync.Mutex
	// quarantine holds freed buffers, oldest first, of held bytes together.
	quarantine []*checkedBuffer
	held       int64
	// reclaimErr is a failure to free them for which no call was waiting.
	reclaimErr error

	// bindMu guards this group, and the bindings of each queue.
	bindMu  sync.Mutex
	refused *refusal // or nil
	queues  []*checkedQueue
}

// checkedBuffer is a buffer that the machine tracks.
type checkedBuffer struct {
	hal.Buffer
	tracked
	size int64
	// owner takes the memory into its quarantine. It is nil for an import or a shareable buffer.
	owner *checkedDevice
}

type tracked struct{ bounds *bounds.Buffer }

func (t tracked) bind(r hal.Range, args string) (unbind func()) {
	return t.bounds.Bind(uint64(r.Offset), uint64(r.Length), args)
}

func (d *checkedDevice) track(address uint64, size int64) tracked {
	t := tracked{d.machine.Checker().Track(address, uint64(size), "")}
	// The application may have its address, so any kernel may reach it that
	// was not given just a part of it.
	t.bounds.Expose()
	return t
}

func (d *checkedDevice) wrap(b hal.Buffer, size int64) *checkedBuffer {
	return &checkedBuffer{Buffer: b, tracked: d.track(b.Address(), size), size: size}
}

func (b *checkedBuffer) Unwrap() hal.Buffer { return b.Buffer }
func (b *checkedBuffer) Size() int64        { return b.size }

func (b *checkedBuffer) Bytes() []byte {
	if all := b.Buffer.Bytes(); all != nil {
		return all[:b.size:b.size]
	}
	return nil
}

func (b *checkedBuffer) Close() error {
	b.bounds.Free()
	d := b.owner
	if d == nil {
		return b.Buffer.Close()
	}
	d.machine.Unwritten().Forget(b.Address())
	d.mu.Lock()
	d.quarantine, d.held = append(d.quarantine, b), d.held+b.size
	d.mu.Unlock()
	return d.evict(quarantineBuffers)
}

// evict frees buffers until the quarantine is within its bounds and has at most keep.
func (d *checkedDevice) evict(keep int) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var errs []error
	for len(d.quarantine) > keep || d.held > quarantineBytes {
		oldest := d.quarantine[0]
		d.quarantine, d.held = d.quarantine[1:], d.held-oldest.size
		errs = append(errs, oldest.Buffer.Close())
	}
	return errors.Join(errs...)
}

// withQuarantine makes a call that takes memory, and makes it again if emptying the quarantine may help.
func withQuarantine[T any](d *checkedDevice, call func() (T, error)) (result T, err error) {
	err = d.retry(func() error {
		result, err = call()
		return err
	})
	return result, err
}

// retry is withQuarantine for a call with no result.
func (d *checkedDevice) retry(call func() error) error {
	err := call()
	if !errors.Is(err, hal.ErrOutOfMemory) {
		return err
	}
	if evictErr := d.evict(0); evictErr != nil {
		return errors.Join(err, evictErr)
	}
	return call()
}

// SetReclaim implements [hal.Reclaimer]. What the front frees goes into the quarantine, so that comes second.
func (d *checkedDevice) SetReclaim(reclaim func()) {
	inner[hal.Reclaimer](d).SetReclaim(func() {
		reclaim()
		err := d.evict(0)
		d.mu.Lock()
		defer d.mu.Unlock()
		d.reclaimErr = errors.Join(d.reclaimErr, err)
	})
}

func (d *checkedDevice) Info() hal.DeviceInfo {
	info := d.device.Info()
	info.Unpooled = true
	return info
}

func (d *checkedDevice) Allocate(a hal.Allocation) (hal.Buffer, error) {
	// An importer would see the guard of a shareable buffer, and could still open it in the quarantine.
	private := a.Flags&hal.Shareable == 0
	guarded := a
	if private {
		guarded.Size += guardBytes
	}
	b, err := withQuarantine(d, func() (hal.Buffer, error) { return d.Device.Allocate(guarded) })
	if err != nil && private { // The guard must not be what fails, nor show in the error.
		b, err = d.Device.Allocate(a)
	}
	if err != nil {
		return nil, err
	}
	checked := d.wrap(b, a.Size)
	if private {
		checked.owner = d
	}
	if b.Bytes() == nil { // the host's writes could not be seen
		d.machine.Unwritten().Track(b.Address(), uint64(a.Size))
	}
	return checked, nil
}

func (d *checkedDevice) FreeMemory(gpu int) (int64, error) {
	if err := d.evict(0); err != nil {
		return 0, err
	}
	return d.Device.FreeMemory(gpu)
}

func (d *checkedDevice) Close() error { return errors.Join(d.reclaimErr, d.evict(0), d.device.Close()) }

// inner returns an optional interface that the amdgpu driver always has.
func inner[T any](d *checkedDevice) T {
	extension, _ := hal.Extension[T](d.Device)
	return extension
}

func (d *checkedDevice) PinHost(host []byte, flags hal.MemoryFlags) (hal.Buffer, error) {
	b, err := withQuarantine(d, func() (hal.Buffer, error) { return inner[hal.HostImporter](d).PinHost(host, flags) })
	if err != nil {
		return nil, err
	}
	return d.wrap(b, b.Size()), nil
}

func (d *checkedDevice) imported(call func() (hal.Imported, error)) (hal.Imported, error) {
	i, err := withQuarantine(d, call)
	if err == nil {
		i.Buffer = d.wrap(i.Buffer, i.Buffer.Size())
	}
	return i, err
}

func (d *checkedDevice) AdoptPointer(address uint64, size int64) (hal.Imported, error) {
	return d.imported(func() (hal.Imported, error) { return inner[hal.PointerImporter](d).AdoptPointer(address, size) })
}

func (d *checkedDevice) ImportDMABuf(fd int) (hal.Imported, error) {
	return d.imported(func() (hal.Imported, error) { return inner[hal.DMABufSharer](d).ImportDMABuf(fd) })
}

func (d *checkedDevice) ImportIPC(token []byte) (hal.Imported, error) {
	return d.imported(func() (hal.Imported, error) { return inner[hal.IPCSharer](d).ImportIPC(token) })
}

func (d *checkedDevice) CopyDMA(ctx context.Context, gpu int, target, source hal.Range) error {
	return d.retry(func() error { return inner[hal.DMACopier](d).CopyDMA(ctx, gpu, target, source) })
}

func (d *checkedDevice) ExportDMABuf(b hal.Buffer) (fd int, offset int64, err error) {
	d.machine.Unwritten().Forget(b.Address()) // the importer writes unseen
	return inner[hal.DMABufSharer](d).ExportDMABuf(b)
}

func (d *checkedDevice) ExportIPC(b hal.Buffer) ([]byte, error) {
	d.machine.Unwritten().Forget(b.Address())
	return inner[hal.IPCSharer](d).ExportIPC(b)
}

func (d *checkedDevice) PageSize() int64 { return inner[hal.Reserver](d).PageSize() }

func (d *checkedDevice) Reserve(gpu int, size int64) (hal.Reservation, error) {
	r, err := inner[hal.Reserver](d).Reserve(gpu, size)
	if err != nil {
		return nil, err
	}
	return &checkedReservation{Reservation: r, tracked: d.track(r.Address(), size), device: d}, nil
}

type checkedReservation struct {
	hal.Reservation
	tracked
	device *checkedDevice
}

func (r *checkedReservation) Unwrap() hal.Reservation { return r.Reservation }

func (r *checkedReservation) Close() error {
	r.bounds.Free()
	return r.Reservation.Close()
}

func (r *checkedReservation) Map(offset, size int64) error {
	return r.device.retry(func() error { return r.Reservation.Map(offset, size) })
}
