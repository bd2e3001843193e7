package halmodule

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/vm"
)

// Modules are hal and io_parameters. Their functions work only under [Module.Run].
var Modules = []*vm.HostModule{
	{
		Name: "hal", Version: 7,
		Types: []string{
			"hal.allocator", "hal.buffer", "hal.buffer_view", "hal.channel", "hal.command_buffer",
			"hal.device", "hal.executable", "hal.fence", "hal.file",
		},
		Functions: []vm.HostFunction{
			bind("allocator.allocate", "rIiiI_r", allocatorAllocate),
			bind("allocator.import", "riIiirII_r", allocatorImport),
			bind("allocator.select", "iiICrID_rI", allocatorSelect),
			bind("buffer.allocation.discard", "r_i", allocationDiscard),
			bind("buffer.allocation.is_terminal", "r_i", allocationIsTerminal),
			bind("buffer.allocation.preserve", "r_v", allocationPreserve),
			bind("buffer.assert", "rrrIii_v", bufferAssert),
			bind("buffer.length", "r_I", bufferLength),
			bind("buffer.load", "rIi_i", bufferLoad),
			bind("buffer.store", "irIi_v", bufferStore),
			bind("buffer.subspan", "rII_r", bufferSubspan),
			bind("buffer_view.assert", "rriiCID_v", viewAssert),
			bind("buffer_view.buffer", "r_r", viewBuffer),
			bind("buffer_view.create", "rIIiiCID_r", viewCreate),
			bind("buffer_view.dim", "ri_I", viewDim),
			bind("buffer_view.element_type", "r_i", viewElementType),
			bind("buffer_view.encoding_type", "r_i", viewEncodingType),
			bind("buffer_view.rank", "r_i", viewRank),
			bind("buffer_view.trace", "rCrD_v", viewTrace),
			bind("channel.create", "rIIrrii_r", refuseChannels),
			bind("channel.rank_and_count", "r_ii", refuseChannels),
			bind("channel.split", "riiI_r", refuseChannels),
			bind("command_buffer.advise_buffer", "rrIIIi_v", ignoreHint),
			bind("command_buffer.begin_debug_group", "rr_v", recordPushGroup),
			bind("command_buffer.collective", "rriiiirrIIIII_v", refuseChannels),
			bind("command_buffer.copy_buffer", "riirIrIII_v", recordCopy),
			bind("command_buffer.create", "riiIi_r", commandBufferCreate),
			bind("command_buffer.dispatch", "rrIiiiICiDCiirIID_v", recordDispatch),
			bind("command_buffer.dispatch.indirect", "rrIirIICiDCiirIID_v", recordIndirectDispatch),
			bind("command_buffer.end_debug_group", "r_v", recordPopGroup),
			bind("command_buffer.execution_barrier", "riiI_v", recordBarrier),
			bind("command_buffer.fill_buffer", "rrIIiIiI_v", recordFill),
			bind("command_buffer.finalize", "r_v", commandBufferFinalize),
			bind("command_buffer.update_buffer", "rrIrIIiI_v", recordUpdate),
			bind("device.allocator", "r_r", deviceAllocator),
			bind("device.query.i64", "rrr_iI", deviceQuery),
			bind("device.queue.alloca", "rIrrIiiII_r", queueAlloca),
			bind("device.queue.barrier", "rIrrI_v", queueBarrier),
			bind("device.queue.copy", "rIrrrIrIII_v", queueCopy),
			bind("device.queue.dealloca", "rIrrrI_v", queueBarrier),
			bind("device.queue.execute", "rIrrrI_v", queueExecute),
			bind("device.queue.execute.indirect", "rIrrrICrIID_v", queueExecuteIndirect),
			bind("device.queue.fill", "rIrrrIIIiI_v", queueFill),
			bind("device.queue.flush", "rI_v", ignoreHint),
			bind("device.queue.read", "rIrrrIrIII_v", queueRead),
			bind("device.queue.update", "rIrrrIrIII_v", queueUpdate),
			bind("device.queue.write", "rIrrrIrIII_v", refuseFileWrite),
			bind("devices.count", "v_i", devicesCount),
			bind("devices.get", "i_r", devicesGet),
			bind("ex.file.from_memory", "rIirIIi_r", fileFromMemory),
			bind("executable.create", "rIrrr_r", executableCreate),
			bind("executable.lookup.function", "rr_I", executableLookup),
			bind("fence.await", "iICrD_i", fenceAwait),
			bind("fence.create", "rI_r", fenceCreate),
			bind("fence.fail", "ri_v", fenceFail),
			bind("fence.join", "ICrD_r", fenceJoin),
			bind("fence.query", "r_i", fenceQuery),
			bind("fence.signal", "r_v", fenceSignal),
		},
	},
	{
		Name: "io_parameters",
		Functions: []vm.HostFunction{
			bind("gather", "rIrrrrrrr_v", parametersGather),
			bind("load", "rIrrrIiirrr_r", parametersLoad),
			bind("scatter", "rIrrrrrrr_v", parametersScatter),
		},
	},
}

// ignoreHint serves the imports that only advise: work is never held back, so there
// is nothing to flush, and memory never migrates.
func ignoreHint(*call) error { return nil }

func refuseChannels(*call) error {
	return &hal.UnsupportedError{Feature: "a program with collectives (hal.channel)"}
}

// call reads one import's arguments. After the first one that is wrong, err is set
// and references may be nil, so check it before using any.
type call struct {
	*vm.Call
	*session
	err error
}

func bind(name, signature string, f func(*call) error) vm.HostFunction {
	return vm.HostFunction{Name: name, Signature: signature, Call: func(arguments *vm.Call) error {
		s, ok := arguments.Context().Value(sessionKey{}).(*session)
		if !ok {
			return fmt.Errorf("%w: %s was called outside a session", hal.ErrState, name)
		}
		s.call = call{Call: arguments, session: s}
		return f(&s.call)
	}}
}

// fail keeps err, unless there is an earlier one.
func (c *call) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// optional reads a reference that is a T or null.
func optional[T vm.Ref](c *call) T {
	ref := c.Ref()
	typed, ok := ref.(T)
	if !ok && ref != nil {
		c.fail(fmt.Errorf("%w: got a %s in place of a %s", hal.ErrInvalidArgument, ref.TypeName(), typed.TypeName()))
	}
	return typed
}

// required reads a reference that is a T.
func required[T interface {
	comparable
	vm.Ref
}](c *call) T {
	var null T
	typed := optional[T](c)
	if typed == null {
		c.fail(fmt.Errorf("%w: got null in place of a %s", hal.ErrInvalidArgument, typed.TypeName()))
	}
	return typed
}

// bytes reads a buffer of the VM. Null has no bytes.
func (c *call) bytes() []byte {
	b := optional[*vm.Buffer](c)
	if b == nil {
		return nil
	}
	data, err := b.Bytes()
	c.fail(err)
	return data
}

func (c *call) returnBool(b bool) {
	if b {
		c.ReturnI32(1)
	} else {
		c.ReturnI32(0)
	}
}

// uncounted is part of the references that hold nothing to release.
type uncounted struct{}

func (uncounted) Retain()  {}
func (uncounted) Release() {}
