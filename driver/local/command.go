package local

import "github.com/gohal/gohal/hal"

type commandBuffer struct {
	commands []hal.Command
	// scalars holds those of all commands, in order.
	scalars []hal.Scalar
}

func (*device) NewCommandBuffer(_ int, commands []hal.Command) (hal.CommandBuffer, error) {
	b := &commandBuffer{commands: commands}
	for i := range commands {
		if commands[i].Op == hal.OpDispatch {
			b.scalars = append(b.scalars, commands[i].Scalars...)
		}
	}
	return b, nil
}

func (*commandBuffer) Close() error { return nil }

// bindings is what a submission gives to the slots of a command buffer.
type bindings struct {
	table []hal.Range
	// scalars has a value for each of the command buffer's scalars, of which taken are used up.
	scalars []uint64
	taken   int
}

// takeScalars returns the values for the next dispatch.
func (b *bindings) takeScalars(c *hal.Command) []uint64 {
	b.taken += len(c.Scalars)
	return b.scalars[b.taken-len(c.Scalars) : b.taken]
}

// copyCommand makes a deep copy, reusing the slices that to has.
func copyCommand(to, from *hal.Command) {
	data, bindings := to.Data[:0], to.Bindings[:0]
	*to = *from
	if from.Op == hal.OpUpdate || from.Op == hal.OpDispatch {
		data = append(data, from.Data...)
	}
	if from.Op == hal.OpDispatch {
		bindings = append(bindings, from.Bindings...)
	}
	to.Data, to.Bindings = data, bindings
}
