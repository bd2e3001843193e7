package sim

import (
	"math/bits"
	"sync/atomic"
	"syscall"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/cp"
	"github.com/gohal/gohal/internal/sim/gpumem"
	"github.com/gohal/gohal/internal/sim/hostos"
)

// maxQueues is how many queues a process can have: one for each doorbell.
const maxQueues = kfd.DoorbellPageSize / 8

// queue is the driver's record of a hardware queue.
type queue struct {
	*cp.Queue
	id       uint32
	gpu      *gpu
	dma      bool
	ring     cp.Ring
	mappings []*gpumem.Mapping // that cannot be removed while it lives
}

func checkQueueSettings(percentage, priority, ringSize uint32) error {
	switch {
	case percentage&0xff > kfd.MaxQueuePercentage: // the next byte picks an XCC, for PM4
		return refuse(syscall.EINVAL, "queue percentage %d", percentage)
	case priority > kfd.MaxQueuePriority:
		return refuse(syscall.EINVAL, "queue priority %d is above %d", priority, kfd.MaxQueuePriority)
	case bits.OnesCount32(ringSize) > 1:
		return refuse(syscall.EINVAL, "ring size %d is no power of two", ringSize)
	}
	return nil
}

func (m *Machine) createQueue(args *kfd.CreateQueueArgs) error {
	if err := checkQueueSettings(args.Percentage, args.Priority, args.RingSize); err != nil {
		return err
	}
	g, err := m.acquiredGPU(args.GPUID)
	if err != nil {
		return err
	}
	q := &queue{gpu: g, dma: args.Type != kfd.QueueComputeAQL}
	if err := m.checkQueueRoom(g, args.Type); err != nil {
		return err
	}
	for m.queues[q.id] != nil {
		q.id++
	}
	doorbell, err := q.findRing(args)
	if err != nil {
		return err
	}
	if q.dma {
		q.Queue = g.NewSDMAQueue(q.ring)
		m.dmaQueuesMade++
	} else {
		compute, err := q.findCompute(args)
		if err != nil {
			return err
		}
		q.Queue = g.NewAQLQueue(q.ring, compute)
		m.computeQueuesMade++
	}
	if args.Percentage&0xff != 0 {
		q.Resume()
	}
	for _, mapping := range q.mappings {
		mapping.Queues.Add(1)
	}
	m.queues[q.id] = q
	m.countQueue(q, 1)
	args.QueueID, args.DoorbellOffset = q.id, kfdOffset(mmapDoorbells, g.id)|doorbell
	return nil
}

func (m *Machine) checkQueueRoom(g *gpu, kind kfd.QueueType) error {
	queues, dmaQueues := 0, 0
	for _, q := range m.queues {
		if q.gpu != g {
			continue
		}
		if queues++; q.dma {
			dmaQueues++
		}
	}
	switch {
	case kind != kfd.QueueComputeAQL && kind != kfd.QueueSDMA:
		return refuse(syscall.EINVAL, "the virtual GPU has no queues of type %d, only AQL and SDMA", kind)
	case queues == g.chip.MaxQueues:
		return refuse(syscall.ENOSPC, "a process may have %d queues on a %s", queues, g.chip.Name)
	case len(m.queues) == maxQueues, kind == kfd.QueueSDMA && dmaQueues == g.dmaEngines()*queuesPerDMAEngine:
		return refuse(syscall.ENOMEM, "no queue of type %d is free", kind)
	}
	return nil
}

// wholeMapping returns the mapping that starts on addr's page, and holds it for the queue. As in
// Linux, it must have exactly size bytes, unless that is less than a page.
func (q *queue) wholeMapping(what string, addr, size uint64) (*gpumem.Mapping, error) {
	m := q.gpu.Space.Find(addr)
	if m == nil {
		return nil, refuse(syscall.EINVAL, "the %s at %#x is not mapped on the GPU", what, addr)
	}
	if addr-m.Addr >= kfd.PageSize || size >= kfd.PageSize && size != m.Size {
		return nil, refuse(syscall.EINVAL, "the %s at %#x must be a whole mapping of %d bytes, and is in one of %d at %#x",
			what, addr, size, m.Size, m.Addr)
	}
	q.mappings = append(q.mappings, m)
	return m, nil
}

func (q *queue) pointer(what string, addr uint64) (*atomic.Uint64, error) {
	if addr%8 != 0 {
		return nil, refuse(syscall.EINVAL, "the %s at %#x is not aligned", what, addr)
	}
	m, err := q.wholeMapping(what, addr, kfd.PageSize)
	if err != nil {
		return nil, err
	}
	return hostos.As[atomic.Uint64](m.Touch(addr, 8)), nil
}

// findRing sets q.ring, and returns the place of its doorbell.
func (q *queue) findRing(args *kfd.CreateQueueArgs) (doorbell uint64, err error) {
	q.ring = cp.Ring{ID: q.id, Addr: args.RingBase}
	if q.ring.WritePointer, err = q.pointer("write pointer", args.WritePointer); err != nil {
		return 0, err
	}
	if q.ring.ReadPointer, err = q.pointer("read pointer", args.ReadPointer); err != nil {
		return 0, err
	}
	const ringAlignment = 256
	size := uint64(max(args.RingSize, kfd.MinRingSize))
	m, err := q.wholeMapping("ring", args.RingBase, size)
	switch {
	case err != nil:
		return 0, err
	case args.RingBase%ringAlignment != 0 || size > m.End()-args.RingBase:
		return 0, refuse(syscall.EINVAL, "the ring at %#x must be aligned to %d bytes and fit its mapping", args.RingBase, ringAlignment)
	case !q.dma && m.Perm != access.PermRead|access.PermWrite|access.PermExecute:
		return 0, refuse(syscall.EINVAL, "the ring at %#x must be writable and executable", args.RingBase)
	}
	q.ring.Data = m.Touch(args.RingBase, size)

	page, err := q.gpu.registers(kfd.MemDoorbell)
	if err != nil {
		return 0, err
	}
	// The first queues get a cache line each.
	const lines = kfd.DoorbellPageSize / 64
	doorbell = uint64(q.id%lines*64 + q.id/lines*8)
	q.ring.Doorbell = hostos.As[atomic.Uint64](page.Bytes(doorbell, 8))
	q.ring.DoorbellID = uint32(doorbell / 8)
	return doorbell, nil
}

func (q *queue) findCompute(args *kfd.CreateQueueArgs) (cp.Compute, error) {
	area := q.gpu.geometry().SaveArea()
	offset := args.ReadPointer % kfd.PageSize
	var err error
	switch {
	case offset < cp.ReadIndexOffset || offset-cp.ReadIndexOffset+cp.QueueDescriptorSize > kfd.PageSize:
		err = refuse(syscall.EINVAL, "the read pointer at %#x is not inside a queue descriptor", args.ReadPointer)
	case args.ControlStackSize != area.ControlStackSize:
		err = refuse(syscall.EINVAL, "the control stack must have %d bytes, not %d", area.ControlStackSize, args.ControlStackSize)
	case args.SaveAreaSize != area.Size:
		err = refuse(syscall.EINVAL, "the save area must have %d bytes, not %d", area.Size, args.SaveAreaSize)
	case args.EOPBuffer != 0 && args.EOPBufferSize != kfd.EOPBufferSize:
		err = refuse(syscall.EINVAL, "the EOP buffer must have %d bytes, not %d", kfd.EOPBufferSize, args.EOPBufferSize)
	case args.EOPBuffer != 0:
		_, err = q.wholeMapping("EOP buffer", args.EOPBuffer, kfd.EOPBufferSize)
	}
	if err == nil {
		_, err = q.wholeMapping("save area", args.SaveArea, area.Total)
	}
	if err != nil {
		return cp.Compute{}, err
	}
	addr := args.ReadPointer - cp.ReadIndexOffset
	descriptor := q.gpu.Space.Find(addr).Touch(addr, cp.QueueDescriptorSize)
	return cp.Compute{Descriptor: hostos.As[aql.Queue](descriptor), DescriptorAddr: addr, SaveArea: args.SaveArea}, nil
}

func (m *Machine) queue(id uint32) (*queue, error) {
	if q := m.queues[id]; q != nil {
		return q, nil
	}
	return nil, refuse(syscall.EINVAL, "no queue has id %d", id)
}

func (m *Machine) destroyQueue(args *kfd.DestroyQueueArgs) error {
	q, err := m.queue(args.QueueID)
	if err == nil {
		m.removeQueue(q)
	}
	return err
}

func (m *Machine) removeQueue(q *queue) {
	q.Destroy()
	for _, mapping := range q.mappings {
		mapping.Queues.Add(-1)
	}
	delete(m.queues, q.id)
	m.countQueue(q, -1)
}

// updateQueue suspends or resumes a queue. Its priority changes nothing, as queues do not compete.
func (m *Machine) updateQueue(args *kfd.UpdateQueueArgs) error {
	if err := checkQueueSettings(args.Percentage, args.Priority, args.RingSize); err != nil {
		return err
	}
	q, err := m.queue(args.QueueID)
	if err != nil {
		return err
	}
	suspend := args.Percentage&0xff == 0 || args.RingBase == 0 || args.RingSize == 0
	if !suspend && (args.RingBase != q.ring.Addr || int(max(args.RingSize, kfd.MinRingSize)) != len(q.ring.Data)) {
		return refuse(syscall.EINVAL, "the virtual GPU cannot move a queue's ring")
	}
	if !suspend {
		q.Resume()
	} else if err := q.Suspend(); err != nil {
		return refuse(syscall.EFAULT, "the queue's descriptor is too short: %v", err)
	}
	return nil
}

func (m *Machine) setCUMask(args *kfd.SetCUMaskArgs) error {
	const maxBits = 1024 // Linux drops the rest
	if args.Bits == 0 || args.Bits%32 != 0 {
		return refuse(syscall.EINVAL, "a mask of %d bits is not a whole number of words", args.Bits)
	}
	mask, err := userSlice[uint32](args.Mask, min(args.Bits, maxBits)/32)
	if err != nil {
		return err
	}
	q, err := m.queue(args.QueueID)
	if err == nil {
		q.SetMask(mask)
	}
	return err
}
