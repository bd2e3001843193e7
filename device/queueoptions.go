package device

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/alloc"
)

// QueueOption adjusts a new queue or stream.
type QueueOption func(*queueOptions)

type queueOptions struct {
	hal.QueueConfig
	computeUnits *string
	budget       *alloc.Budget
	name         string
}

// OnGPU runs the work on the GPU with that index in the device. The default is the first.
func OnGPU(gpu int) QueueOption { return func(o *queueOptions) { o.GPU = gpu } }

// WithName names the queue or stream in profiles, logs, errors and leak reports.
func WithName(name string) QueueOption { return func(o *queueOptions) { o.name = name } }

// Dedicated gives the queue or stream a hardware queue of its own, until it is closed and
// its work has ended. So it never waits behind other work, and its kernels may wait for
// those of other streams. It needs [hal.CapConcurrentQueues].
//
// With [hal.CapConfinedFaults], a trap in its kernels fails it alone, and the device works
// on. Other queues and streams wait for its signals on the host, not on the device.
func Dedicated() QueueOption { return func(o *queueOptions) { o.Dedicated = true } }

// WithPriority ranks the work against other queues'. Any but the normal
// priority needs [hal.CapPriority].
func WithPriority(priority hal.Priority) QueueOption {
	return func(o *queueOptions) { o.Priority = priority }
}

// WithComputeUnits confines the work to a list of compute units, such as
// "0-31,64". It needs [hal.CapComputeUnitMask].
//
// On an AMD GPU of n dies (XCDs), unit i is on die i mod n, and every die takes
// part in each dispatch. So a die that the list leaves out is given one unit,
// beside the list's first: on an MI300X, "16-17" means "16-23".
func WithComputeUnits(list string) QueueOption {
	return func(o *queueOptions) { o.computeUnits = &list }
}

// Budget bounds the memory of allocas. It is safe to share among queues and streams.
type Budget struct{ state alloc.Budget }

// NewBudget returns a budget of that many bytes.
func NewBudget(bytes int64) *Budget { return &Budget{alloc.Budget{Capacity: bytes}} }

// WithBudget charges allocas to a budget until their memory is free again. One
// that does not fit is parked until enough is. The oldest that waits goes first
// if it fits, but holds up no other that does.
func WithBudget(budget *Budget) QueueOption {
	return func(o *queueOptions) {
		o.budget = nil
		if budget != nil {
			o.budget = &budget.state
		}
	}
}

func (d *Device) queueConfig(options []QueueOption) (o queueOptions, err error) {
	for _, option := range options {
		if option == nil {
			return o, errNilOption
		}
		option(&o)
	}
	if err := d.core.CheckGPU(o.GPU); err != nil {
		return o, err
	}
	if err := within("the priority", int(o.Priority), int(hal.PriorityLow), int(hal.PriorityHigh)); err != nil {
		return o, err
	}
	var needs hal.Capability
	if o.Priority != hal.PriorityNormal {
		needs |= hal.CapPriority
	}
	if o.Dedicated {
		needs |= hal.CapConcurrentQueues
	}
	if o.computeUnits != nil {
		needs |= hal.CapComputeUnitMask
	}
	if err = d.core.Info.Require(needs); err == nil && o.computeUnits != nil {
		o.ComputeUnits, err = parseComputeUnits(*o.computeUnits, d.core.Info.GPUs[o.GPU].ComputeUnits)
	}
	return o, err
}

// parseComputeUnits turns a list into a mask. Its time and memory are bounded by
// count, whatever numbers the list holds.
func parseComputeUnits(list string, count int) ([]uint32, error) {
	const bytesPerUnit = 16
	if len(list) > count*bytesPerUnit {
		return nil, fmt.Errorf("%w: a list of %d bytes for %d compute units", hal.ErrOutOfRange, len(list), count)
	}
	mask, empty := make([]uint32, (count+31)/32), true
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 64)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 64)
		if firstErr != nil || lastErr != nil || first > last {
			return nil, fmt.Errorf("%w: %q is neither a compute unit nor a rising range such as 0-31", hal.ErrInvalidArgument, item)
		}
		if last >= uint64(count) {
			return nil, fmt.Errorf("%w: %q, and the GPU has compute units 0 to %d", hal.ErrOutOfRange, item, count-1)
		}
		for unit := first; unit <= last; unit++ {
			mask[unit/32] |= 1 << (unit % 32)
		}
		empty = false
	}
	if empty {
		return nil, fmt.Errorf("%w: the list of compute units is empty", hal.ErrInvalidArgument)
	}
	return mask, nil
}
