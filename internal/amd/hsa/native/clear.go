//go:build linux

package native

import (
	"cmp"
	"errors"
	"structs"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// The first words of the SDMA commands that clear memory.
const (
	sdmaFence     = 5
	sdmaTrap      = 6
	sdmaFillWords = 11 | 2<<30
	sdmaCache     = 17 | 1<<8
)

// fillSize is how many bytes one command fills. Its count has 22 bits.
const fillSize = 2 << 20

// errNoDMA means that nothing was done, as no DMA queue is to be had.
var errNoDMA = errors.New("no DMA queue")

// ringPointers count the bytes that have been put in a DMA queue's ring, and taken from it.
type ringPointers struct {
	_           structs.HostLayout
	write, read uint64
}

// clear fills b with zeros, on a DMA queue that it makes for this alone.
func (s *session) clear(d *device, b *block) (err error) {
	if !d.Chip.DMAQueues {
		return errNoDMA
	}
	done, err := s.NewSignal(1, true)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, done.Close()) }()
	commands := clearCommands(&d.Chip, b.address(), b.size, done.Cell())
	ringSize := uint64(kfd.PageSize)
	for ringSize <= 4*uint64(len(commands)) {
		ringSize *= 2
	}
	ring, err := s.allocateFor(ringSize, uncachedMemory, d)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ring.free()) }()
	page, err := s.allocateFor(kfd.PageSize, residentMemory, d)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, page.free()) }()
	pointers := at[ringPointers](page.span, 0)
	*pointers = ringPointers{}

	args := kfd.CreateQueueArgs{
		RingBase: ring.address(), RingSize: uint32(ringSize),
		WritePointer: addressOf(&pointers.write), ReadPointer: addressOf(&pointers.read),
		GPUID: d.DriverID, Type: kfd.QueueSDMA, Percentage: kfd.MaxQueuePercentage, Priority: kfd.MaxQueuePriority,
	}
	if kfd.Call(s.sys, s.fd, &args) != nil {
		return errNoDMA // All processes share a few of them.
	}
	defer func() {
		_, destroyErr := undo(s.sys, s.fd, &kfd.DestroyQueueArgs{QueueID: args.QueueID})
		err = errors.Join(err, destroyErr)
	}()
	doorbell, err := s.doorbellAt(d, args.DoorbellOffset)
	if err != nil {
		return err
	}
	end := 4 * uint64(copy(sliceOf[uint32](ring.span), commands))
	aql.RaceEdge()
	aql.Store64(&pointers.write, end)
	aql.Store64(doorbell, end)
	err = s.monitor.wait(func() bool { return done.Cell().Load() == 0 || d.fault.Load() != nil })
	return cmp.Or(err, d.checkAlive())
}

// clearCommands returns the commands that clear size bytes at address, and then change done from 1 to 0.
func clearCommands(c *chip.Chip, address, size uint64, done *aql.Signal) (words []uint32) {
	const (
		writeBack  = 1<<31 | 1<<22                 // L2 and the scalar cache
		invalidate = 1<<30 | 1<<25 | 1<<24 | 1<<23 // L2, L1, and the vector and scalar caches
		uncached   = 3 << 16
		// minWords is the shortest submission that the first gfx9 chips take.
		minWords = 64
	)
	flush := func(control uint32) {
		if c.GeneralCacheControl {
			words = append(words, sdmaCache, 0, control, 0, 0)
		}
	}
	store := func(address uint64, value uint32) {
		header := uint32(sdmaFence)
		if c.GeneralCacheControl {
			header |= uncached
		}
		words = append(words, header, uint32(address), uint32(address>>32), value)
	}
	flush(writeBack | invalidate)
	for end := address + size; address < end; address += fillSize {
		words = append(words, sdmaFillWords, uint32(address), uint32(address>>32), 0, uint32(min(fillSize, end-address))-4)
	}
	flush(writeBack)
	store(addressOf(&done.Value), 0)
	store(done.MailboxAddress, done.EventID)
	words = append(words, sdmaTrap, done.EventID)
	return append(words, make([]uint32, max(minWords-len(words), 0))...) // A zero does nothing.
}
