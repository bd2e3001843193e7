//go:build linux

package native

import (
	"cmp"
	"errors"
	"structs"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// The shape of the kernel copy.
const (
	copyUnit      = 16
	copyGroupSize = 256
)

// uploadHeaderSize is the room for an uploadHeader before the image in a staging block.
const uploadHeaderSize = 256

// uploadHeader is what the packets of an upload refer to.
type uploadHeader struct {
	_ structs.HostLayout
	// The arguments of copy.
	target, source uint64
	count          uint32
	_              [11]uint32
	commands       [8]uint32
}

// loader moves code into one GPU's VRAM, which the host may be unable to address. It does so on a
// queue of its own, since any other may be behind an endless kernel.
//
// That queue is on the GPU only during loads: a second queue keeps an idle RDNA3 card at full power.
// Its buffers stay, as pinning a save area costs far more than making a queue on it.
type loader struct {
	// users counts the loads under way, which share the queue.
	users atomic.Int32

	mu    sync.Mutex // held for a whole upload
	queue *queue
	done  hsa.Signal
	fault atomic.Pointer[hal.FaultError]
}

// enter begins a load.
func (l *loader) enter() { l.users.Add(1) }

// leave ends a load. The last one stops the queue.
func (l *loader) leave() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users.Add(-1) > 0 || l.queue == nil {
		return nil
	}
	if err := l.queue.stop(); err != nil {
		return errors.Join(err, l.close())
	}
	return nil
}

// upload copies size bytes that follow the header of staging to target, and then empties the
// caches, which may hold the code that was at those addresses before. It is called between enter and leave.
func (l *loader) upload(s *session, gpu int, target uint64, staging *block, size uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := s.devices[gpu]
	if err := l.start(s, gpu); err != nil {
		return err
	}
	support, err := s.supportOf(d)
	if err != nil {
		return err
	}
	header := at[uploadHeader](staging.span, 0)
	header.target, header.source = target, staging.address()+uploadHeaderSize
	header.count = uint32(alignUp(size, copyUnit) / copyUnit)
	words := copy(header.commands[:], invalidateCaches(&d.Chip))

	var packets [2]aql.Packet
	*packets[0].Dispatch() = aql.Dispatch{
		Header:         aql.NewHeader(aql.TypeDispatch, 1),
		WorkgroupSize:  [3]uint16{copyGroupSize, 1, 1},
		GridSize:       [3]uint32{uint32(alignUp(uint64(header.count), copyGroupSize)), 1, 1},
		KernelObject:   support.copy,
		KernargAddress: staging.address(),
	}
	packets[1] = commandPacket(addressOf(&header.commands), words)
	packets[1].Completion = l.done.Cell().Handle()
	l.done.Store(1)
	submit(l.queue, packets[:])

	finished := func() bool { return l.done.Cell().Load() == 0 }
	err = s.monitor.wait(func() bool { return finished() || l.fault.Load() != nil || d.fault.Load() != nil })
	if finished() {
		return nil
	}
	// The packets must not outlive the memory that they name.
	return errors.Join(cmp.Or(err, d.checkAlive(), copyOf(l.fault.Load())), l.close())
}

// start puts the queue on the GPU, unless it is there.
func (l *loader) start(s *session, gpu int) (err error) {
	if err := s.devices[gpu].checkAlive(); err != nil || l.queue != nil && l.queue.created {
		return err
	}
	config := hsa.QueueConfig{
		QueueConfig: hal.QueueConfig{GPU: gpu},
		Packets:     minPackets,
		OnError: func(fault *hal.FaultError) {
			l.fault.Store(fault)
			s.monitor.wake()
		},
	}
	if l.queue == nil {
		if l.done, err = s.NewSignal(0, true); err != nil {
			return err
		}
		if l.queue, err = s.newQueue(config); err != nil {
			return errors.Join(err, l.done.Close())
		}
	}
	l.fault.Store(nil)
	if err := l.queue.start(config); err != nil {
		return errors.Join(err, l.close())
	}
	return nil
}

func (l *loader) close() error {
	if l.queue == nil {
		return nil
	}
	q := l.queue
	l.queue = nil
	return errors.Join(q.Close(), l.done.Close())
}

// submit appends packets to an idle queue, to run one after the other between system fences.
func submit(q hsa.Queue, packets []aql.Packet) {
	ring, first := q.Ring(), q.Descriptor().WriteIndex
	end := first + uint64(len(packets))
	q.Descriptor().SetWriteIndex(end)
	for i, p := range packets {
		slot := &ring[(first+uint64(i))%uint64(len(ring))]
		slot.Body, slot.Completion = p.Body, p.Completion
		slot.Publish(p.Header.WithAcquire(aql.ScopeSystem).WithRelease(aql.ScopeSystem) | aql.Barrier)
	}
	q.Doorbell(end - 1)
}

// command returns a PM4 command of type 3.
func command(opcode uint32, body ...uint32) []uint32 {
	return append([]uint32{3<<30 | uint32(len(body)-1)<<16 | opcode<<8}, body...)
}

// commandPacket returns the vendor packet that runs so many words of PM4 commands.
func commandPacket(address uint64, words int) aql.Packet {
	const indirectBuffer, valid, wordsLeft = 0x3f, 1 << 23, 10
	p := aql.Packet{Header: aql.NewHeader(aql.TypeVendor, aql.FormatPM4)}
	copy(p.Body[:], append(command(indirectBuffer, uint32(address), uint32(address>>32), uint32(words)|valid), wordsLeft))
	return p
}

// invalidateCaches returns the ACQUIRE_MEM command for all addresses and every cache that holds
// instructions or constants.
func invalidateCaches(c *chip.Chip) []uint32 {
	const (
		acquireMem          = 0x58
		sizeLow, sizeHigh   = 0xffffffff, 0xff
		gfx9Caches          = 1<<29 | 1<<27 | 1<<23 | 1<<18  // instruction, scalar, L2 and its write-back
		generalCacheControl = 1 | 1<<7 | 1<<8 | 1<<9 | 1<<14 // instruction, scalar, vector, L1 and L2
	)
	if !c.GeneralCacheControl {
		return command(acquireMem, gfx9Caches, sizeLow, sizeHigh, 0, 0, 0)
	}
	return command(acquireMem, 0, sizeLow, sizeHigh, 0, 0, 0, generalCacheControl)
}
