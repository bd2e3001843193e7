//go:build linux

package native

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
)

func (p *process) available(d *device) (int64, error) {
	args := kfd.AvailableMemoryArgs{GPUID: d.DriverID}
	if err := kfd.Call(p.sys, p.fd, &args); err != nil {
		return 0, exhausted(err)
	}
	return min(int64(args.Available), d.Memory), nil
}

// admit has the kernel allocate memory. Scratch comes here from within takeVRAM.
func (p *process) admit(d *device, args *kfd.AllocMemoryArgs) error {
	allocate := func() error { return exhausted(kfd.Call(p.sys, p.fd, args)) }
	if args.Flags&kfd.MemVRAM == 0 || args.Flags == scratchMemory {
		return allocate()
	}
	d.ledger.Lock()
	defer d.ledger.Unlock()
	return p.takeVRAM(d, args.Size, nil, allocate)
}

// takeVRAM calls take, which uses size bytes, unless they are promised to another account than own.
// If they are lacking, idle queues give up their scratch. It needs the lock of d.ledger.
func (p *process) takeVRAM(d *device, size uint64, own *hsa.ScratchAccount, take func() error) error {
	try := func() error {
		if owed := d.ledger.Owed(own); owed > 0 {
			free, err := p.available(d)
			if err != nil {
				return err
			}
			if size > uint64(max(free-owed, 0)) {
				return fmt.Errorf("%w: of %d free bytes, kernels that were submitted need %d for scratch", hal.ErrOutOfMemory, free, owed)
			}
		}
		return take()
	}
	err := try()
	if !errors.Is(err, hal.ErrOutOfMemory) {
		return err
	}
	if dropped, dropErr := d.dropIdleScratch(); !dropped || dropErr != nil {
		return errors.Join(err, dropErr)
	}
	return try()
}

// dropIdleScratch frees the scratch that no kernel needs, and reports whether there was any.
// It needs the lock of d.ledger.
func (d *device) dropIdleScratch() (dropped bool, err error) {
	thaw := d.ledger.Freeze()
	defer thaw()
	for _, q := range d.queues {
		if q.scratch != nil && q.account.Idle() {
			dropped, err = true, errors.Join(err, q.withdrawScratch())
		}
	}
	return dropped, err
}

// withdrawScratch takes scratch from a queue that has not stopped for it. Firmware works on a copy
// of the descriptor, which it reads again when the queue comes back onto the hardware.
func (q *queue) withdrawScratch() error {
	s := q.session
	args := kfd.UpdateQueueArgs{QueueID: q.id, RingBase: q.ring.address(), RingSize: uint32(q.ring.size), Priority: q.priority}
	if err := kfd.Call(s.sys, s.fd, &args); err != nil {
		return err
	}
	dropErr := q.dropScratch()
	args.Percentage = kfd.MaxQueuePercentage
	resumed, err := undo(s.sys, s.fd, &args)
	if !resumed && q.onError != nil {
		q.onError(&hal.FaultError{Kind: hal.FaultQueue, Detail: "the queue did not resume after giving up its scratch: " + err.Error()})
	}
	return errors.Join(dropErr, err)
}

func (q *queue) Scratch() *hsa.ScratchAccount { return q.account }

// ScratchSizes implements [hsa.ScratchSource]. Any dispatch can run with one workgroup on each engine.
func (q *queue) ScratchSizes(use hsa.ScratchUse) (least, best int64) {
	layout := q.device.scratchLayout()
	size := int64(layout.Waves(use, 1) * layout.SlotBytes(use))
	return size, size
}

// ScratchRoom implements [hsa.ScratchSource].
func (q *queue) ScratchRoom(size int64) (int64, error) {
	free, err := q.session.available(q.device)
	if err != nil || free >= size {
		return free, err
	}
	if dropped, err := q.device.dropIdleScratch(); !dropped || err != nil {
		return free, err
	}
	return q.session.available(q.device)
}
