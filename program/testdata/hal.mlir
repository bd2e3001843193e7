// Uses the imports that the compiler seldom emits. The functions that take bytes
// change them in place, and return them.

util.global private @all = -1 : i64

util.func private @device() -> !hal.device {
  %c0 = arith.constant 0 : index
  %device = hal.devices.get %c0 : !hal.device
  util.return %device : !hal.device
}

util.func private @fence() -> !hal.fence {
  %device = util.call @device() : () -> !hal.device
  %fence = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  util.return %fence : !hal.fence
}

// Returns what every queue operation starts with: a device, an affinity, no fence to wait for and one to signal.
util.func private @order() -> (!hal.device, i64, !hal.fence, !hal.fence) {
  %device = util.call @device() : () -> !hal.device
  %all = util.global.load @all : i64
  %none = util.null : !hal.fence
  %done = util.call @fence() : () -> !hal.fence
  util.return %device, %all, %none, %done : !hal.device, i64, !hal.fence, !hal.fence
}

util.func private @await(%fence: !hal.fence) {
  %forever = arith.constant -1 : i32
  %status = hal.fence.await until([%fence]) timeout_millis(%forever) flags("None") : i32
  util.status.check_ok %status, "the wait failed"
  util.return
}

util.func private @bytes(%buffer: !hal.buffer) -> !hal.buffer_view {
  %c0 = arith.constant 0 : index
  %length = hal.buffer.length<%buffer : !hal.buffer> : index
  %i8 = hal.element_type<i8> : i32
  %dense = hal.encoding_type<dense_row_major> : i32
  %view = hal.buffer_view.create buffer(%buffer : !hal.buffer)[%c0, %length] shape([%length]) type(%i8) encoding(%dense) : !hal.buffer_view
  util.return %view : !hal.buffer_view
}

util.func private @mappable(%size: index) -> !hal.buffer {
  %device = util.call @device() : () -> !hal.device
  %all = util.global.load @all : i64
  %allocator = hal.device.allocator<%device : !hal.device> : !hal.allocator
  %type = hal.memory_type<"HostLocal|DeviceVisible"> : i32
  %usage = hal.buffer_usage<"Transfer|Mapping"> : i32
  %buffer = hal.allocator.allocate<%allocator : !hal.allocator> affinity(%all) type(%type) usage(%usage) : !hal.buffer{%size}
  util.return %buffer : !hal.buffer
}

// Queue operations.

util.func public @fill8(%x: !hal.buffer_view, %at: index, %length: index) -> !hal.buffer_view {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %pattern = arith.constant 9 : i8
  hal.device.queue.fill<%o#0 : !hal.device> affinity(%o#1) wait(%o#2) signal(%o#3)
      target(%b : !hal.buffer)[%at] length(%length) pattern(%pattern : i8) flags("None")
  hal.device.queue.flush<%o#0 : !hal.device> affinity(%o#1)
  util.call @await(%o#3) : (!hal.fence) -> ()
  util.return %x : !hal.buffer_view
}

util.func public @fill16(%x: !hal.buffer_view, %at: index, %length: index) -> !hal.buffer_view {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %pattern = arith.constant 0x0809 : i16
  hal.device.queue.fill<%o#0 : !hal.device> affinity(%o#1) wait(%o#2) signal(%o#3)
      target(%b : !hal.buffer)[%at] length(%length) pattern(%pattern : i16) flags("None")
  util.call @await(%o#3) : (!hal.fence) -> ()
  util.return %x : !hal.buffer_view
}

util.func public @update(%x: !hal.buffer_view, %from: index, %at: index, %length: index) -> !hal.buffer_view {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %letters = util.buffer.constant : !util.buffer = "abcdefgh"
  hal.device.queue.update<%o#0 : !hal.device> affinity(%o#1) wait(%o#2) signal(%o#3)
      source(%letters : !util.buffer)[%from] target(%b : !hal.buffer)[%at] length(%length) flags("None")
  util.call @await(%o#3) : (!hal.fence) -> ()
  util.return %x : !hal.buffer_view
}

util.func public @copy(%x: !hal.buffer_view, %from: index, %at: index, %length: index) -> !hal.buffer_view {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  hal.device.queue.copy<%o#0 : !hal.device> affinity(%o#1) wait(%o#2) signal(%o#3)
      source(%b : !hal.buffer)[%from] target(%b : !hal.buffer)[%at] length(%length) flags("None")
  util.call @await(%o#3) : (!hal.fence) -> ()
  util.return %x : !hal.buffer_view
}

// Reads from a file that holds "bcdefg".
util.func public @read(%x: !hal.buffer_view, %from: i64, %at: index, %length: index) -> !hal.buffer_view {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %flags = arith.constant 0 : i32
  %letters = util.buffer.constant : !util.buffer = "abcdefgh"
  %file = hal.ex.file.from_memory device(%o#0 : !hal.device) affinity(%o#1) access(Read)
      buffer(%letters : !util.buffer)[%c1 for %c6] flags(%flags) : !hal.file
  hal.device.queue.read<%o#0 : !hal.device> affinity(%o#1) wait(%o#2) signal(%o#3)
      source(%file : !hal.file)[%from] target(%b : !hal.buffer)[%at] length(%length) flags("None")
  util.call @await(%o#3) : (!hal.fence) -> ()
  util.return %x : !hal.buffer_view
}

// Writes to a file in the program's own memory.
util.func public @write(%x: !hal.buffer_view) {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %start = arith.constant 0 : i64
  %flags = arith.constant 0 : i32
  %memory = util.buffer.alloc uninitialized : !util.buffer{%c4}
  %file = hal.ex.file.from_memory device(%o#0 : !hal.device) affinity(%o#1) access(Write)
      buffer(%memory : !util.buffer)[%c0 for %c4] flags(%flags) : !hal.file
  hal.device.queue.write<%o#0 : !hal.device> affinity(%o#1) wait(%o#2) signal(%o#3)
      source(%b : !hal.buffer)[%c0] target(%file : !hal.file)[%start] length(%c4) flags("None")
  util.call @await(%o#3) : (!hal.fence) -> ()
  util.return
}

// Swaps the halves of 8 bytes through an alloca. It issues the steps from last to first.
util.func public @swap(%x: !hal.buffer_view, %pool: i64) -> !hal.buffer_view {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %type = hal.memory_type<"DeviceLocal"> : i32
  %usage = hal.buffer_usage<"Transfer"> : i32
  %made = util.call @fence() : () -> !hal.fence
  %started = util.call @fence() : () -> !hal.fence
  %saved = util.call @fence() : () -> !hal.fence
  %moved = util.call @fence() : () -> !hal.fence
  %restored = util.call @fence() : () -> !hal.fence
  %spare = hal.device.queue.alloca<%o#0 : !hal.device> affinity(%o#1) wait(%o#2) signal(%made)
      pool(%pool) type(%type) usage(%usage) flags("None") : !hal.buffer{%c4}
  util.call @await(%made) : (!hal.fence) -> ()
  hal.device.queue.dealloca<%o#0 : !hal.device> affinity(%o#1) wait(%restored) signal(%o#3) buffer(%spare : !hal.buffer) flags("None")
  hal.device.queue.copy<%o#0 : !hal.device> affinity(%o#1) wait(%moved) signal(%restored)
      source(%spare : !hal.buffer)[%c0] target(%b : !hal.buffer)[%c4] length(%c4) flags("None")
  hal.device.queue.copy<%o#0 : !hal.device> affinity(%o#1) wait(%saved) signal(%moved)
      source(%b : !hal.buffer)[%c4] target(%b : !hal.buffer)[%c0] length(%c4) flags("None")
  hal.device.queue.copy<%o#0 : !hal.device> affinity(%o#1) wait(%started) signal(%saved)
      source(%b : !hal.buffer)[%c0] target(%spare : !hal.buffer)[%c0] length(%c4) flags("None")
  hal.fence.signal<%started : !hal.fence>
  util.call @await(%o#3) : (!hal.fence) -> ()
  util.return %x : !hal.buffer_view
}

// Command buffers.

// Fills bytes 0 and 1 with 9, puts "cd" after them, and then copies those four to an offset.
util.func public @commands(%x: !hal.buffer_view, %at: index) -> !hal.buffer_view {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %nine = arith.constant 9 : i8
  %letters = util.buffer.constant : !util.buffer = "abcdefgh"
  %cb = hal.command_buffer.create device(%o#0 : !hal.device) mode(OneShot) categories("Transfer") affinity(%o#1) : !hal.command_buffer
  hal.command_buffer.begin_debug_group<%cb : !hal.command_buffer> label("first half")
  hal.command_buffer.fill_buffer<%cb : !hal.command_buffer> target(%b : !hal.buffer)[%c0, %c2] pattern(%nine : i8) flags("None")
  hal.command_buffer.update_buffer<%cb : !hal.command_buffer> source(%letters : !util.buffer{%c8})[%c2] target(%b : !hal.buffer)[%c2] length(%c2) flags("None")
  hal.command_buffer.end_debug_group<%cb : !hal.command_buffer>
  hal.command_buffer.execution_barrier<%cb : !hal.command_buffer> source(Transfer) target(Transfer) flags("None")
  hal.command_buffer.copy_buffer<%cb : !hal.command_buffer> source(%b : !hal.buffer)[%c0] target(%b : !hal.buffer)[%at] length(%c4) flags("None")
  hal.command_buffer.finalize<%cb : !hal.command_buffer>
  hal.device.queue.execute<%o#0 : !hal.device> affinity(%o#1) wait(%o#2) signal(%o#3) commands(%cb) flags("None")
  util.call @await(%o#3) : (!hal.fence) -> ()
  util.return %x : !hal.buffer_view
}

// Puts "ab" at the start of a slot, and copies that after itself. It runs on the first 4 bytes, and then on a range.
util.func public @slots(%x: !hal.buffer_view, %slot: index, %at: index, %length: index) -> !hal.buffer_view {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %letters = util.buffer.constant : !util.buffer = "abcdefgh"
  %cb = hal.command_buffer.create device(%o#0 : !hal.device) mode("None") categories("Transfer") affinity(%o#1) bindings(%c1) : !hal.command_buffer
  hal.command_buffer.update_buffer<%cb : !hal.command_buffer> source(%letters : !util.buffer{%c8})[%c0] target(%slot : index)[%c0] length(%c2) flags("None")
  hal.command_buffer.execution_barrier<%cb : !hal.command_buffer> source(Transfer) target(Transfer) flags("None")
  hal.command_buffer.copy_buffer<%cb : !hal.command_buffer> source(%slot : index)[%c0] target(%slot : index)[%c2] length(%c2) flags("None")
  hal.command_buffer.finalize<%cb : !hal.command_buffer>
  %first = util.call @fence() : () -> !hal.fence
  hal.device.queue.execute.indirect<%o#0 : !hal.device> affinity(%o#1) wait(%o#2) signal(%first) commands(%cb)
      bindings([(%b : !hal.buffer)[%c0, %c4]]) flags("None")
  hal.device.queue.execute.indirect<%o#0 : !hal.device> affinity(%o#1) wait(%first) signal(%o#3) commands(%cb)
      bindings([(%b : !hal.buffer)[%at, %length]]) flags("None")
  util.call @await(%o#3) : (!hal.fence) -> ()
  util.return %x : !hal.buffer_view
}

// Finalizes a command buffer a number of times, and executes it.
util.func public @finalize(%times: index) {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %cb = hal.command_buffer.create device(%o#0 : !hal.device) mode(OneShot) categories("Transfer") affinity(%o#1) : !hal.command_buffer
  hal.command_buffer.execution_barrier<%cb : !hal.command_buffer> source(Transfer) target(Transfer) flags("None")
  scf.for %i = %c0 to %times step %c1 {
    hal.command_buffer.finalize<%cb : !hal.command_buffer>
  }
  hal.device.queue.execute<%o#0 : !hal.device> affinity(%o#1) wait(%o#2) signal(%o#3) commands(%cb) flags("None")
  util.call @await(%o#3) : (!hal.fence) -> ()
  util.return
}

util.func public @unended_group() {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %cb = hal.command_buffer.create device(%o#0 : !hal.device) mode(OneShot) categories("Transfer") affinity(%o#1) : !hal.command_buffer
  hal.command_buffer.begin_debug_group<%cb : !hal.command_buffer> label("open")
  hal.command_buffer.finalize<%cb : !hal.command_buffer>
  util.return
}

// Buffers and views.

// Stores 0x04030201 twice, and then a byte and a half word. It loads a word from an offset, and returns all 8 bytes too.
util.func public @store_and_load(%from: index) -> (i32, !hal.buffer_view) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %c8 = arith.constant 8 : index
  %word = arith.constant 0x04030201 : i32
  %half = arith.constant 0x0708 : i16
  %byte = arith.constant 9 : i8
  %b = util.call @mappable(%c8) : (index) -> !hal.buffer
  hal.buffer.store<%b : !hal.buffer>[%c0] value(%word : i32)
  hal.buffer.store<%b : !hal.buffer>[%c4] value(%word : i32)
  hal.buffer.store<%b : !hal.buffer>[%c1] value(%byte : i8)
  hal.buffer.store<%b : !hal.buffer>[%c6] value(%half : i16)
  %loaded = hal.buffer.load<%b : !hal.buffer>[%from] : i32
  %view = util.call @bytes(%b) : (!hal.buffer) -> !hal.buffer_view
  util.return %loaded, %view : i32, !hal.buffer_view
}

util.func public @subspan(%x: !hal.buffer_view, %at: index, %length: index) -> !hal.buffer_view {
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %part = hal.buffer.subspan<%b : !hal.buffer>[%at, %length] : !hal.buffer
  %kept = util.optimization_barrier %part : !hal.buffer
  %view = util.call @bytes(%kept) : (!hal.buffer) -> !hal.buffer_view
  util.return %view : !hal.buffer_view
}

// Returns a range of x as a vector with any type and encoding.
util.func public @view(%x: !hal.buffer_view, %at: index, %length: index, %count: index, %type: i32, %encoding: i32) -> !hal.buffer_view {
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %view = hal.buffer_view.create buffer(%b : !hal.buffer)[%at, %length] shape([%count]) type(%type) encoding(%encoding) : !hal.buffer_view
  util.return %view : !hal.buffer_view
}

// Returns the rank, the second extent, the element type and the encoding.
util.func public @describe(%x: !hal.buffer_view) -> (index, index, i32, i32) {
  %rank = hal.buffer_view.rank<%x : !hal.buffer_view> : index
  %extent = hal.buffer_view.dim<%x : !hal.buffer_view>[1] : index
  %type = hal.buffer_view.element_type<%x : !hal.buffer_view> : i32
  %encoding = hal.buffer_view.encoding_type<%x : !hal.buffer_view> : i32
  util.return %rank, %extent, %type, %encoding : index, index, i32, i32
}

util.func public @at_least(%x: !hal.buffer_view, %length: index) {
  %device = util.call @device() : () -> !hal.device
  %allocator = hal.device.allocator<%device : !hal.device> : !hal.allocator
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  hal.buffer.assert<%b : !hal.buffer> message("x") allocator(%allocator : !hal.allocator) minimum_length(%length) type(DeviceVisible) usage("Transfer")
  util.return
}

util.func public @trace(%a: !hal.buffer_view, %b: !hal.buffer_view) {
  hal.buffer_view.trace "pair" = %a, %b : !hal.buffer_view, !hal.buffer_view
  util.return
}

// Returns whether a new allocation has one claim; whether it has after a second; and whether each discard is the last.
util.func public @claims() -> (i32, i32, i32, i32) {
  %c4 = arith.constant 4 : index
  %b = util.call @mappable(%c4) : (index) -> !hal.buffer
  %0 = hal.buffer.allocation.is_terminal<%b : !hal.buffer> : i1
  hal.buffer.allocation.preserve<%b : !hal.buffer>
  %1 = hal.buffer.allocation.is_terminal<%b : !hal.buffer> : i1
  %2 = hal.buffer.allocation.discard<%b : !hal.buffer> : i1
  %3 = hal.buffer.allocation.discard<%b : !hal.buffer> : i1
  %new = arith.extui %0 : i1 to i32
  %preserved = arith.extui %1 : i1 to i32
  %first = arith.extui %2 : i1 to i32
  %second = arith.extui %3 : i1 to i32
  util.return %new, %preserved, %first, %second : i32, i32, i32, i32
}

// Devices.

// Selects among a device's queues 4 and 2, and returns the affinity chosen.
util.func public @select(%index: index) -> i64 {
  %device = hal.devices.get %index : !hal.device
  %first = arith.constant 4 : i64
  %second = arith.constant 2 : i64
  %type = hal.memory_type<"DeviceLocal"> : i32
  %usage = hal.buffer_usage<"Transfer"> : i32
  %chosen, %affinity = hal.allocator.select from([(%device, %first : !hal.device, i64), (%device, %second : !hal.device, i64)])
      type(%type) usage(%usage) : !hal.device, i64
  util.return %affinity : i64
}

// Returns whether the device is Vulkan's, and whether it knows a key that does not exist.
util.func public @query() -> (i64, i32) {
  %device = util.call @device() : () -> !hal.device
  %ok, %vulkan = hal.device.query<%device : !hal.device> key("hal.device.id" :: "vulkan") : i1, i64
  %known, %value = hal.device.query<%device : !hal.device> key("no.such" :: "key") : i1, i64
  %flag = arith.extui %known : i1 to i32
  util.return %vulkan, %flag : i64, i32
}

// Fences.

// Joins two fences. It returns the status of the whole with neither, one and both signalled.
util.func public @join() -> (i32, i32, i32) {
  %a = util.call @fence() : () -> !hal.fence
  %b = util.call @fence() : () -> !hal.fence
  %both = hal.fence.join at([%a, %b]) flags("None") -> !hal.fence
  %0 = hal.fence.query<%both : !hal.fence> : i32
  hal.fence.signal<%a : !hal.fence>
  %1 = hal.fence.query<%both : !hal.fence> : i32
  hal.fence.signal<%b : !hal.fence>
  %2 = hal.fence.query<%both : !hal.fence> : i32
  util.return %0, %1, %2 : i32, i32, i32
}

// Signals a fence a number of times, waits for it, and returns the status.
util.func public @wait(%signals: index, %milliseconds: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %fence = util.call @fence() : () -> !hal.fence
  scf.for %i = %c0 to %signals step %c1 {
    hal.fence.signal<%fence : !hal.fence>
  }
  %status = hal.fence.await until([%fence]) timeout_millis(%milliseconds) flags("None") : i32
  util.return %status : i32
}

util.func public @query_failed(%code: i32) -> i32 {
  %fence = util.call @fence() : () -> !hal.fence
  hal.fence.fail<%fence : !hal.fence> status(%code)
  %status = hal.fence.query<%fence : !hal.fence> : i32
  util.return %status : i32
}

// Fails the fence that a barrier waits for, and waits for that barrier.
util.func public @wait_failed(%code: i32, %milliseconds: i32) -> i32 {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %gate = util.call @fence() : () -> !hal.fence
  hal.device.queue.barrier<%o#0 : !hal.device> affinity(%o#1) wait(%gate) signal(%o#3) flags("None")
  hal.fence.fail<%gate : !hal.fence> status(%code)
  %status = hal.fence.await until([%o#3]) timeout_millis(%milliseconds) flags("None") : i32
  util.return %status : i32
}

// Waits for a fill of x, which waits for a fence that nothing signals.
util.func public @stall(%x: !hal.buffer_view) {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %pattern = arith.constant 9 : i32
  %never = util.call @fence() : () -> !hal.fence
  hal.device.queue.fill<%o#0 : !hal.device> affinity(%o#1) wait(%never) signal(%o#3)
      target(%b : !hal.buffer)[%c0] length(%c4) pattern(%pattern : i32) flags("None")
  util.call @await(%o#3) : (!hal.fence) -> ()
  util.return
}

// An asynchronous function that fails its signal fence.
util.func public @give_up(%code: i32, %wait: !hal.fence, %signal: !hal.fence) attributes {iree.abi.stub, iree.reflection = {iree.abi.model = "coarse-fences"}} {
  hal.fence.fail<%signal : !hal.fence> status(%code)
  util.return
}

util.func public @channel() -> i32 {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %none = util.null : !util.buffer
  %default = arith.constant -1 : i32
  %channel = hal.channel.create device(%o#0 : !hal.device) affinity(%o#1) flags("None") id(%none) group(%none) rank(%default) count(%default) : !hal.channel
  %rank, %count = hal.channel.rank_and_count<%channel : !hal.channel> : i32, i32
  util.return %count : i32
}

// Weights, from the scope net.

// Returns bytes 1 to 4 of gain, and 0 to 3 of bias.
util.func public @load() -> (!hal.buffer_view, !hal.buffer_view) {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %start = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %c4 = arith.constant 4 : index
  %net = util.buffer.constant : !util.buffer = "net"
  %gain = util.buffer.constant : !util.buffer = "gain"
  %bias = util.buffer.constant : !util.buffer = "bias"
  %type = hal.memory_type<"DeviceLocal"> : i32
  %usage = hal.buffer_usage<"Transfer|DispatchStorage"> : i32
  %b:2 = io_parameters.load<%o#0 : !hal.device> affinity(%o#1) wait(%o#2) signal(%o#3) type(%type) usage(%usage) {
    %net::%gain[%one] : !hal.buffer{%c4},
    %net::%bias[%start] : !hal.buffer{%c4}
  }
  util.call @await(%o#3) : (!hal.fence) -> ()
  %0 = util.call @bytes(%b#0) : (!hal.buffer) -> !hal.buffer_view
  %1 = util.call @bytes(%b#1) : (!hal.buffer) -> !hal.buffer_view
  util.return %0, %1 : !hal.buffer_view, !hal.buffer_view
}

// Reads bytes 2 and 3 of bias into the start of x, and those of gain into its offset 5.
util.func public @gather(%x: !hal.buffer_view) -> !hal.buffer_view {
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %two = arith.constant 2 : i64
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c5 = arith.constant 5 : index
  %net = util.buffer.constant : !util.buffer = "net"
  %gain = util.buffer.constant : !util.buffer = "gain"
  %bias = util.buffer.constant : !util.buffer = "bias"
  io_parameters.gather<%o#0 : !hal.device> affinity(%o#1) wait(%o#2) signal(%o#3) {
    %net::%gain[%two] -> %b[%c5 for %c2] : !hal.buffer,
    %net::%bias[%two] -> %b[%c0 for %c2] : !hal.buffer
  }
  util.call @await(%o#3) : (!hal.fence) -> ()
  util.return %x : !hal.buffer_view
}

// Writes bytes 2 to 4 of x into offset 1 of gain.
util.func public @scatter(%x: !hal.buffer_view) {
  %one = arith.constant 1 : i64
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %o:4 = util.call @order() : () -> (!hal.device, i64, !hal.fence, !hal.fence)
  %b = hal.buffer_view.buffer<%x : !hal.buffer_view> : !hal.buffer
  %net = util.buffer.constant : !util.buffer = "net"
  %gain = util.buffer.constant : !util.buffer = "gain"
  io_parameters.scatter<%o#0 : !hal.device> affinity(%o#1) wait(%o#2) signal(%o#3) {
    %b[%c2 for %c3] : !hal.buffer -> %net::%gain[%one]
  }
  util.call @await(%o#3) : (!hal.fence) -> ()
  util.return
}

// Functions with other things than tensors and scalars.

util.func public @length(%b: !hal.buffer) -> index {
  %length = hal.buffer.length<%b : !hal.buffer> : index
  util.return %length : index
}

util.func public @count(%list: !util.list<i32>) -> index {
  %count = util.list.size %list : !util.list<i32>
  util.return %count : index
}
