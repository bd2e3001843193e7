package local

import "github.com/gohal/gohal/hal"

type commandBuffer struct{ commands []hal.Command }

func (*device) NewCommandBuffer(_ int, commands []hal.Command) (hal.CommandBuffer, error) {
	return &commandBuffer{commands: commands}, nil
}

func (*commandBuffer) Close() error { return nil }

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
