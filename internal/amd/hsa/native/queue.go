//go:build linux

package native

import (
	"errors"
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
)

const (
	packetSize = uint64(unsafe.Sizeof(aql.Packet{}))
	// A ring fills whole pages, and its size in bytes has 32 bits.
	minPackets = int(kfd.PageSize / packetSize)
	maxPackets = 1 << 25

	multiProducer  = 0 // HSA_QUEUE_TYPE_MULTI
	kernelDispatch = 1 // HSA_QUEUE_FEATURE_KERNEL_DISPATCH
)

// priorities are those that ROCr asks of the kernel.
var priorities = map[hal.Priority]uint32{hal.PriorityLow: 0, hal.PriorityNormal: 7, hal.PriorityHigh: 11}

// control is the page through which a queue and its packet processor speak.
type control struct {
	descriptor aql.Queue
	// Later firmware has a longer descriptor.
	_ [kfd.PageSize - unsafe.Sizeof(aql.Queue{}) - 2*unsafe.Sizeof(aql.Signal{})]byte
	// inactive holds why the packet processor has stopped, and exceptions what the kernel heard.
	inactive   aql.Signal
	exceptions atomic.Uint64
}

type queue struct {
	*control
	session   *session
	device    *device
	onError   func(*hal.FaultError)
	dedicated bool
	// needsAllWaves is set if its workgroups may wait for each other, so that none can do without scratch.
	needsAllWaves bool
	doorbell      *uint64
	// id is the kernel's, if created.
	id       uint32
	created  bool
	priority uint32

	ring, controlPage, endOfPipe, saveArea *block

	account *hsa.ScratchAccount
	// scratch, and what the descriptor says of it, are guarded by the lock of the device's ledger.
	scratch *block

	mu sync.Mutex // guards stopped, and is taken before the ledger's lock
	// stopped is set by an error and by stop.
	stopped bool
}

func (s *session) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	if config.Cooperative {
		return s.joinCooperativeQueue(config)
	}
	q, err := s.newQueue(config)
	if err != nil {
		return nil, err
	}
	if err := q.start(config); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

// newQueue returns a queue that has its buffers, and is not yet known to the kernel.
func (s *session) newQueue(config hsa.QueueConfig) (*queue, error) {
	d, err := s.device(config.GPU)
	if err != nil {
		return nil, err
	}
	if err := checkQueue(config, d); err != nil {
		return nil, err
	}
	q := &queue{session: s, device: d, onError: config.OnError, dedicated: config.Dedicated, priority: priorities[config.Priority]}
	if _, err = s.supportOf(d); err == nil {
		err = q.allocate(uint64(max(config.Packets, minPackets)), d.Geometry.SaveArea())
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("create a queue: %w", err), q.Close())
	}
	return q, nil
}

// start puts the queue on the GPU, with an empty ring. It may follow [queue.stop].
func (q *queue) start(config hsa.QueueConfig) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.create(config); err != nil {
		return fmt.Errorf("create a queue: %w", err)
	}
	q.stopped = false
	d := q.device
	d.ledger.Lock()
	q.account, d.queues = d.ledger.Open(q, &q.descriptor, uint64(d.Geometry.XCCs), config), append(d.queues, q)
	d.ledger.Unlock()
	q.session.monitor.addQueue(q)
	return nil
}

func checkQueue(config hsa.QueueConfig, d *device) error {
	if err := d.checkAlive(); err != nil {
		return err
	}
	if n := config.Packets; n <= 0 || n > maxPackets || bits.OnesCount(uint(n)) != 1 {
		return fmt.Errorf("%w: a ring of %d packets; give a power of two up to %d", hal.ErrInvalidArgument, n, maxPackets)
	}
	if _, ok := priorities[config.Priority]; !ok {
		return fmt.Errorf("%w: priority %d", hal.ErrInvalidArgument, config.Priority)
	}
	if config.ComputeUnits == nil {
		return nil
	}
	const firstOfPairs = 0x55555555
	chosen := 0
	for i, word := range config.ComputeUnits {
		if last := 32*i + bits.Len32(word); word != 0 && last > d.ComputeUnits {
			return fmt.Errorf("%w: compute unit %d of %d", hal.ErrOutOfRange, last-1, d.ComputeUnits)
		}
		if d.Chip.PairedCUs && word&firstOfPairs != word>>1&firstOfPairs {
			return fmt.Errorf("%w: this GPU's compute units come in pairs, 2n and 2n+1, and the mask splits one", hal.ErrInvalidArgument)
		}
		chosen += bits.OnesCount32(word)
	}
	if chosen == 0 {
		return fmt.Errorf("%w: the mask has no compute unit", hal.ErrInvalidArgument)
	}
	return nil
}

// checkAlive fails where a new queue would never run.
func (d *device) checkAlive() error {
	if err := copyOf(d.fault.Load()); err != nil {
		return fmt.Errorf("the GPU runs no more work of this process: %w", err)
	}
	return nil
}

// create has the kernel make the queue on its buffers.
func (q *queue) create(config hsa.QueueConfig) error {
	s, d := q.session, q.device
	layout := d.Geometry.SaveArea()
	q.describe(layout)
	args := kfd.CreateQueueArgs{
		RingBase:         q.ring.address(),
		RingSize:         uint32(q.ring.size),
		WritePointer:     addressOf(&q.descriptor.WriteIndex),
		ReadPointer:      addressOf(&q.descriptor.ReadIndex),
		GPUID:            d.DriverID,
		Type:             kfd.QueueComputeAQL,
		Percentage:       kfd.MaxQueuePercentage,
		Priority:         q.priority,
		SaveArea:         q.saveArea.address(),
		SaveAreaSize:     layout.Size,
		ControlStackSize: layout.ControlStackSize,
	}
	if q.endOfPipe != nil {
		args.EOPBuffer, args.EOPBufferSize = q.endOfPipe.address(), q.endOfPipe.size
	}
	if err := kfd.Call(s.sys, s.fd, &args); err != nil {
		return q.explainRefusal(err, layout)
	}
	q.id, q.created = args.QueueID, true
	var err error
	if q.doorbell, err = s.doorbellAt(d, args.DoorbellOffset); err != nil {
		return err
	}
	if config.ComputeUnits == nil {
		return nil
	}
	var pin runtime.Pinner
	defer pin.Unpin()
	mask := make([]uint32, (d.ComputeUnits+31)/32)
	copy(mask, hsa.SpreadMask(config.ComputeUnits, int(d.Geometry.XCCs)))
	return exhausted(kfd.Call(s.sys, s.fd, &kfd.SetCUMaskArgs{QueueID: q.id, Bits: uint32(32 * len(mask)), Mask: kfd.Address(&pin, mask)}))
}

// explainRefusal adds the cause to the kernel's refusal of a queue.
func (q *queue) explainRefusal(err error, layout kfd.SaveArea) error {
	const queuesPerProcess = kfd.DoorbellPageSize / 8 // For one more, the kernel says ENOMEM.
	switch errno, _ := errors.AsType[syscall.Errno](err); {
	case errno == syscall.ENOSPC, errno == syscall.EPERM, errno == syscall.EBUSY,
		errno == syscall.ENOMEM && q.session.monitor.countQueues() >= queuesPerProcess:
		return fmt.Errorf("%w: the kernel gives out no more queues: it allows a process %d on this GPU and %d in all, and limits all processes together: %w",
			hal.ErrOutOfRange, q.device.Chip.MaxQueues, queuesPerProcess, err)
	case errno == syscall.EINVAL:
		return fmt.Errorf("the kernel rejects the queue's buffers; it may not expect a save area of %d bytes, with a control stack of %d, on a %s: %w",
			layout.Size, layout.ControlStackSize, q.device.Chip.Name, err)
	case errno == syscall.ETIME, errno == syscall.EIO:
		return fmt.Errorf("the GPU's scheduler does not answer; the kernel's log (dmesg) says why: %w", err)
	}
	return exhausted(err)
}

// allocate gives each of the queue's buffers a block of its own, as the kernel demands.
func (q *queue) allocate(packets uint64, layout kfd.SaveArea) (err error) {
	s, d := q.session, q.device
	if q.ring, err = s.allocateFor(packets*packetSize, uncachedMemory, d); err != nil {
		return err
	}
	if q.controlPage, err = s.allocateFor(kfd.PageSize, residentMemory, d); err != nil {
		return err
	}
	if q.saveArea, err = s.allocateFor(layout.Total, hostMemory, d); err != nil {
		return err
	}
	if d.Chip.NeedsEOPBuffer {
		q.endOfPipe, err = s.allocateFor(kfd.EOPBufferSize, deviceMemory, d)
	}
	return err
}

// describe writes what the packet processor and the kernel read of a new queue.
func (q *queue) describe(layout kfd.SaveArea) {
	d, ring := q.device, q.Ring()
	for i := range ring {
		ring[i].Header = aql.NewHeader(aql.TypeInvalid, 0)
	}
	clear(q.controlPage.bytes())
	q.control = at[control](q.controlPage.span, 0)
	q.inactive.Kind = aql.SignalUser
	q.session.monitor.arm(&q.inactive)
	q.descriptor = aql.Queue{
		Type:                         multiProducer,
		Features:                     kernelDispatch,
		BaseAddress:                  q.ring.address(),
		Size:                         uint32(len(ring)),
		ID:                           q.session.queueIDs.Add(1) - 1,
		GroupSegmentApertureBaseHi:   uint32(d.apertures.LDSBase >> 32),
		PrivateSegmentApertureBaseHi: uint32(d.apertures.ScratchBase >> 32),
		MaxCUID:                      uint32(d.ComputeUnits - 1),
		MaxWaveID:                    d.WavesPerSIMD*d.Geometry.SIMDsPerCU - 1,
		ReadIndexFieldOffset:         uint32(unsafe.Offsetof(q.descriptor.ReadIndex)),
		ScratchLastUsedIndex:         ^uint64(0),
		InactiveSignal:               q.inactive.Handle(),
	}
	q.descriptor.Properties.Store(aql.PropertyPointer64 | aql.PropertyProfiling)
	q.describeScratch(0, 0)

	xccs := d.Geometry.XCCs
	for i := range xccs {
		*at[kfd.SaveAreaHeader](q.saveArea.span, uint64(i)*uint64(layout.Size)) = kfd.SaveAreaHeader{
			DebugOffset:  (xccs - i) * layout.Size,
			DebugSize:    xccs * layout.DebugSize,
			ErrorPayload: addressOf(&q.exceptions),
			ErrorEventID: q.inactive.EventID,
		}
	}
}

// doorbellAt returns the doorbell at an offset of /dev/kfd.
func (p *process) doorbellAt(d *device, offset uint64) (*uint64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	place := offset % kfd.DoorbellPageSize
	if d.doorbells == nil {
		page, err := reserve(kfd.DoorbellPageSize, kfd.PageSize)
		if err != nil {
			return nil, err
		}
		if err := page.mapDevice(p.sys, p.fd, offset-place); err != nil {
			return nil, errors.Join(err, page.release())
		}
		d.doorbells = page
	}
	return at[uint64](d.doorbells, place), nil
}

func (q *queue) Ring() []aql.Packet { return sliceOf[aql.Packet](q.ring.span) }

func (q *queue) Descriptor() *aql.Queue { return &q.descriptor }

func (q *queue) Doorbell(index uint64) { aql.Store64(q.doorbell, index) }

func (q *queue) DoorbellRegister() *uint64 { return q.doorbell }

func (q *queue) Close() error {
	// If the queue lives on, the kernel also refuses to free its buffers.
	err := q.stop()
	return errors.Join(err, q.scratch.free(), q.endOfPipe.free(), q.saveArea.free(), q.controlPage.free(), q.ring.free())
}

// stop takes the queue off the GPU and out of the kernel, and keeps its buffers.
func (q *queue) stop() error {
	q.session.monitor.removeQueue(q)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
	d := q.device
	d.ledger.Lock()
	d.ledger.Close(q.account)
	d.queues = slices.DeleteFunc(d.queues, func(other *queue) bool { return other == q })
	d.ledger.Unlock()
	if !q.created {
		return nil
	}
	q.created = false
	_, err := undo(q.session.sys, q.session.fd, &kfd.DestroyQueueArgs{QueueID: q.id})
	return err
}
