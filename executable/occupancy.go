package executable

import (
	"cmp"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/seal"
)

// Occupancy says how many workgroups run at once on a compute unit, and what
// limits them, if each has groupItems work-items and the launch adds sharedBytes
// of shared memory. A launch that the kernel or the device would refuse is an
// error. It needs [hal.CapOccupancy].
func (f *Function) Occupancy(groupItems, sharedBytes int) (hal.Occupancy, error) {
	return withCalculator(f, func(c *calculator) (hal.Occupancy, error) { return c.occupancy(groupItems, sharedBytes) })
}

// SuggestGroupItems returns the workgroup size with which the most work-items run at
// once, if the launch adds sharedBytes of shared memory. Of equally good sizes it
// takes the largest, as HIP and CUDA do. It needs [hal.CapOccupancy].
func (f *Function) SuggestGroupItems(sharedBytes int) (int, error) {
	return withCalculator(f, func(c *calculator) (int, error) { return c.suggest(sharedBytes) })
}

// MaxCooperativeGroups returns the most workgroups that a cooperative launch can have, if each has
// groupItems work-items and the launch adds sharedBytes of shared memory. It needs [hal.CapCooperative].
func (f *Function) MaxCooperativeGroups(groupItems, sharedBytes int) (int, error) {
	return withOpen(f, func(state *core.Function) (int, error) {
		c := calculator{kernel: state.Info, limits: state.Executable.Device().Info.Limits}
		if err := c.check(groupItems, sharedBytes); err != nil {
			return 0, fmt.Errorf("largest cooperative launch of %s: %w", c.kernel.Name, err)
		}
		return state.MaxCooperativeGroups(uint32(groupItems), state.ContractSharedBytes()+uint32(sharedBytes))
	})
}

// withOpen keeps the function's executable open during a question to the driver.
func withOpen[T int | hal.Occupancy](f *Function, ask func(*core.Function) (T, error)) (answer T, err error) {
	state := seal.Open(f)
	if state == nil || state.Executable == nil {
		return answer, fmt.Errorf("occupancy: %w: the function is nil", hal.ErrInvalidArgument)
	}
	if err := state.Executable.Acquire(); err != nil {
		return answer, err
	}
	defer state.Executable.Release()
	return ask(state)
}

func withCalculator[T int | hal.Occupancy](f *Function, ask func(*calculator) (T, error)) (T, error) {
	return withOpen(f, func(state *core.Function) (answer T, err error) {
		device := &state.Executable.Device().Info
		if err := device.Require(hal.CapOccupancy); err != nil {
			return answer, err
		}
		driver, ok := hal.Extension[hal.OccupancyCalculator](state.HAL)
		if !ok {
			return answer, core.Unimplemented(hal.CapOccupancy)
		}
		return ask(&calculator{kernel: state.Info, limits: device.Limits, calculate: func(groupItems, sharedBytes uint32) (hal.Occupancy, error) {
			return driver.Occupancy(groupItems, state.ContractSharedBytes()+sharedBytes)
		}})
	})
}

// Occupancy is [Function.Occupancy] on the chip that the kernel was compiled for.
// For a generic target it assumes the member with the fewest registers.
func (k *Kernel) Occupancy(groupItems, sharedBytes int) (hal.Occupancy, error) {
	c, err := k.calculator()
	if err != nil {
		return hal.Occupancy{}, err
	}
	return c.occupancy(groupItems, sharedBytes)
}

// SuggestGroupItems is [Function.SuggestGroupItems] on the chip that the kernel was compiled for.
func (k *Kernel) SuggestGroupItems(sharedBytes int) (int, error) {
	c, err := k.calculator()
	if err != nil {
		return 0, err
	}
	return c.suggest(sharedBytes)
}

func (k *Kernel) calculator() (*calculator, error) {
	if k == nil || k.compiled == nil {
		return nil, fmt.Errorf("occupancy: %w: the kernel is not from an inspection", hal.ErrInvalidArgument)
	}
	compiled, c := k.compiled, k.processor.Chip()
	if !c.Listed() || c.TooOld {
		return nil, &hal.UnsupportedError{Feature: fmt.Sprintf("occupancy on %s", k.processor)}
	}
	return &calculator{
		kernel: hal.FunctionInfo{
			Name: compiled.Name, GroupSize: compiled.RequiredWorkgroupSize, MaxGroupItems: compiled.MaxWorkgroupSize,
			SharedBytes: compiled.GroupSegmentSize, WavefrontSize: compiled.WavefrontSize,
		},
		limits: hal.Limits{GroupItems: chip.MaxGroupItems, SharedBytes: c.LDSBytes},
		calculate: func(groupItems, sharedBytes uint32) (hal.Occupancy, error) {
			return compiled.Occupancy(c, groupItems, sharedBytes), nil
		},
	}, nil
}

// calculator checks a launch before it asks for its occupancy.
type calculator struct {
	kernel    hal.FunctionInfo
	limits    hal.Limits
	calculate func(groupItems, sharedBytes uint32) (hal.Occupancy, error)
}

// requiredItems is the one size that the kernel works with, or zero.
func (c *calculator) requiredItems() int {
	size := c.kernel.GroupSize
	return int(size[0]) * int(size[1]) * int(size[2])
}

func (c *calculator) mostItems() int {
	return int(min(c.limits.GroupItems, cmp.Or(c.kernel.MaxGroupItems, c.limits.GroupItems)))
}

func (c *calculator) check(groupItems, sharedBytes int) error {
	switch own, most := int(c.kernel.SharedBytes), int(c.limits.SharedBytes); {
	case groupItems < 1 || groupItems > c.mostItems():
		return fmt.Errorf("%w: a workgroup has 1 to %d work-items, not %d", hal.ErrOutOfRange, c.mostItems(), groupItems)
	case c.requiredItems() != 0 && groupItems != c.requiredItems():
		return fmt.Errorf("%w: the kernel requires %d work-items in a workgroup, not %d", hal.ErrInvalidArgument, c.requiredItems(), groupItems)
	case sharedBytes < 0 || sharedBytes > most-own:
		return fmt.Errorf("%w: %d bytes of shared memory besides the kernel's %d; a workgroup has at most %d", hal.ErrOutOfRange, sharedBytes, own, most)
	}
	return nil
}

func (c *calculator) occupancy(groupItems, sharedBytes int) (o hal.Occupancy, err error) {
	if err = c.check(groupItems, sharedBytes); err == nil {
		o, err = c.calculate(uint32(groupItems), uint32(sharedBytes))
	}
	if err != nil {
		return hal.Occupancy{}, fmt.Errorf("occupancy of %s: %w", c.kernel.Name, err)
	}
	return o, nil
}

func (c *calculator) suggest(sharedBytes int) (int, error) {
	largest := cmp.Or(c.requiredItems(), c.mostItems())
	top, err := c.occupancy(largest, sharedBytes)
	if err != nil {
		return 0, err
	}
	if c.requiredItems() != 0 {
		return largest, nil
	}
	// Work-items are compared, not waves, as the largest size may leave a wave part empty.
	best, running, wave := largest, top.Groups*largest, int(max(c.kernel.WavefrontSize, 1))
	for items := (largest - 1) / wave * wave; items > 0; items -= wave {
		o, err := c.occupancy(items, sharedBytes)
		if err != nil {
			return 0, err
		}
		if o.Groups*items > running {
			best, running = items, o.Groups*items
		}
	}
	return best, nil
}
