package encode

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// checkCooperation checks a finished launch that is cooperative, or whose kernel needs that.
func (b *Builder) checkCooperation(f *core.Function) error {
	l := &b.Command.Launch
	switch {
	case !l.Cooperative:
		return fmt.Errorf("%w: the kernel synchronises its whole grid, which needs a cooperative launch (Grid.Cooperative)",
			hal.ErrInvalidArgument)
	case l.Indirect.Length != 0:
		return &hal.UnsupportedError{Feature: "a cooperative launch with its workgroup counts in a buffer"}
	}
	items := l.Size[0] * l.Size[1] * l.Size[2]
	most, err := f.MaxCooperativeGroups(items, l.SharedBytes)
	if err != nil {
		return err
	}
	// The product of all three counts could overflow.
	if plane := uint64(l.Groups[0]) * uint64(l.Groups[1]); min(plane, uint64(most)+1)*uint64(l.Groups[2]) > uint64(most) {
		return fmt.Errorf("%w: all %v workgroups of a cooperative launch must be resident at once, and the GPU holds %d "+
			"with %d work-items each and %d bytes of dynamic shared memory", hal.ErrOutOfRange, l.Groups, most, items, l.SharedBytes)
	}
	return nil
}
