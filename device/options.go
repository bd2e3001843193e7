package device

import (
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/transfer"
)

// Option adjusts [Open].
type Option func(*config) error

var errNilOption = fmt.Errorf("%w: an option is nil", hal.ErrInvalidArgument)

type config struct {
	queues     int
	transfer   transfer.Config
	closeGrace time.Duration
	logger     *slog.Logger
	trackLeaks bool
	output     io.Writer
}

var defaultConfig = config{
	queues:     4,
	transfer:   transfer.Config{Slots: 4, SlotBytes: 4 << 20, DMAThreshold: 4 << 20, PinThreshold: 4 << 20},
	closeGrace: time.Second,
}

func within[T int | int64](what string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%w: %s is %d, and may be %d to %d", hal.ErrOutOfRange, what, value, least, most)
	}
	return nil
}

// WithHardwareQueues caps the hardware queues of each GPU that ordinary queues
// and streams share: from 1 to 32, and 4 by default. Each is created when it is
// first used. Every other priority or mask has as many again, up to 32 in all
// with the [Dedicated] ones. Transfers get one more if they find all others busy,
// and one for slices that are pinned in place.
func WithHardwareQueues(n int) Option {
	return func(c *config) error {
		c.queues = n
		return within("the number of hardware queues", n, 1, sched.MaxQueues)
	}
}

// WithStaging bounds the pinned memory through which slices and files move, for each
// GPU: 1 to 64 slots of 4 KiB to 1 GiB each. The default is 4 of 4 MiB. Of three or
// more, files leave one to slices. Calls of [Read] and [Write] whose copies wait
// behind their streams' work hold no slots, but at most as much memory again.
func WithStaging(slots int, slotBytes int64) Option {
	return func(c *config) error {
		c.transfer.Slots, c.transfer.SlotBytes = slots, slotBytes
		if err := within("the number of staging slots", slots, 1, 64); err != nil {
			return err
		}
		return within("the size of a staging slot", slotBytes, 4<<10, 1<<30)
	}
}

// WithDMAThreshold sets the least size of a copy between host and device memory
// that a DMA engine does instead of a kernel, on a device with [hal.CapDMA].
// Zero means never. The default is 4 MiB. Recorded copies always use kernels.
func WithDMAThreshold(bytes int64) Option {
	return func(c *config) error {
		c.transfer.DMAThreshold = bytes
		return within("the DMA threshold", bytes, 0, 1<<62)
	}
}

// WithPinThreshold sets the least size of a slice that a transfer pins where it lies
// and copies once, instead of staging it, on a device whose driver
// [hal.DeviceInfo.PinsQuickly]. Zero means never. The default is 4 MiB. If the
// transfer's context can end, a kernel does that copy, since DMA cannot be stopped.
func WithPinThreshold(bytes int64) Option {
	return func(c *config) error {
		c.transfer.PinThreshold = bytes
		return within("the pin threshold", bytes, 0, 1<<62)
	}
}

// WithCloseGrace sets how long [Device.Close] lets running work go on before it
// stops it. The default is a second.
func WithCloseGrace(grace time.Duration) Option {
	return func(c *config) error {
		c.closeGrace = grace
		return nil
	}
}

// WithLogger sends debug messages to logger. GOHAL_DEBUG chooses among the topics
// api, sync, mem and copy, or is all or off. If it is not set, a logger that takes debug messages
// gets all of them. Without a logger, the chosen topics go to standard error.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) error {
		c.logger = logger
		return nil
	}
}

// WithKernelOutput sends what kernels print to w instead of standard output, on a device with
// [hal.CapPrintf]. Each printf is one call of Write. Calls do not overlap, and have ended by
// the time that their dispatch is seen to end. So while w blocks, so does that dispatch's queue.
// [Device.Close] returns w's first error, and gives up on a Write that blocks.
func WithKernelOutput(w io.Writer) Option {
	return func(c *config) error {
		if c.output = w; w == nil {
			return fmt.Errorf("%w: the writer for kernels' output is nil; io.Discard drops it", hal.ErrInvalidArgument)
		}
		return nil
	}
}

// WithLeakTracking makes [Device.Leaks] say where each object was made.
func WithLeakTracking() Option {
	return func(c *config) error {
		c.trackLeaks = true
		return nil
	}
}
