#layout = #hal.pipeline.layout<constants = 1, bindings = [#hal.pipeline.binding<storage_buffer>]>

// Each workgroup stores its number, plus a constant.
hal.executable.source private @kernels {
  hal.executable.export public @number ordinal(0) layout(#layout) count(%device: !hal.device) -> (index, index, index) {
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    hal.return %c4, %c1, %c1 : index, index, index
  } <workgroup_size = [1 : index, 1 : index, 1 : index]>
  builtin.module {
    func.func @number() {
      %out = hal.interface.binding.subspan layout(#layout) binding(0) : memref<4xi32>
      %first = hal.interface.constant.load layout(#layout) ordinal(0) : i32
      %id = hal.interface.workgroup.id[0] : index
      %offset = arith.index_cast %id : index to i32
      %value = arith.addi %first, %offset : i32
      memref.store %value, %out[%id] : memref<4xi32>
      return
    }
  }
}

// The compiler loads only the executables that an ordinary dispatch uses.
util.func public @direct(%x: tensor<4xi32>, %first: i32) -> tensor<4xi32> {
  %y = flow.dispatch @kernels::@number(%first, %x) : (i32, tensor<4xi32>) -> %x
  util.return %y : tensor<4xi32>
}

// Numbers the first elements of x from 10 up. The device reads their count from a buffer.
util.func public @main(%x: !hal.buffer_view, %count: i32) -> !hal.buffer_view {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %c12 = arith.constant 12 : index
  %c16 = arith.constant 16 : index
  %one = arith.constant 1 : i32
  %ten = arith.constant 10 : i32
  %forever = arith.constant -1 : i32
  %device, %queue = stream.context.resolve on(#hal.device.promise<@__device_0>) : !hal.device, i64
  %executable = hal.executable.lookup device(%device : !hal.device) executable(@kernels) : !hal.executable
  %function = hal.executable.lookup.function target(%executable : !hal.executable) function(@kernels::@number) : i64
  %out = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %allocator = hal.device.allocator<%device : !hal.device> : !hal.allocator
  %type = hal.memory_type<"HostLocal|DeviceVisible"> : i32
  %usage = hal.buffer_usage<"Transfer|Mapping|DispatchIndirectParameters"> : i32
  %groups = hal.allocator.allocate<%allocator : !hal.allocator> affinity(%queue) type(%type) usage(%usage) : !hal.buffer{%c16}
  hal.buffer.store<%groups : !hal.buffer>[%c4] value(%count : i32)
  hal.buffer.store<%groups : !hal.buffer>[%c8] value(%one : i32)
  hal.buffer.store<%groups : !hal.buffer>[%c12] value(%one : i32)
  %cb = hal.command_buffer.create device(%device : !hal.device) mode(OneShot) categories("Dispatch") affinity(%queue) : !hal.command_buffer
  hal.command_buffer.dispatch.indirect<%cb : !hal.command_buffer> target(%executable : !hal.executable)[%function]
      workgroups(%groups : !hal.buffer)[%c4] constants([%ten]) bindings([(%out : !hal.buffer)[%c0, %c16]]) flags("None")
  hal.command_buffer.finalize<%cb : !hal.command_buffer>
  %none = util.null : !hal.fence
  %done = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  hal.device.queue.execute<%device : !hal.device> affinity(%queue) wait(%none) signal(%done) commands(%cb) flags("None")
  %status = hal.fence.await until([%done]) timeout_millis(%forever) flags("None") : i32
  util.status.check_ok %status, "the wait failed"
  util.return %x : !hal.buffer_view
}
