// Calls imports directly, with arguments that the hal dialect cannot express.
vm.module public @module {
  vm.import private @hal.allocator.import(%allocator : !vm.ref<?>, %try : i32, %affinity : i64, %type : i32, %usage : i32, %source : !vm.buffer, %offset : i64, %length : i64) -> !vm.ref<!hal.buffer>
  vm.import private @hal.buffer.length(%buffer : !vm.ref<?>) -> i64
  vm.import private @hal.buffer.load(%buffer : !vm.ref<!hal.buffer>, %offset : i64, %length : i32) -> i32
  vm.import private @hal.buffer_view.buffer(%view : !vm.ref<!hal.buffer_view>) -> !vm.ref<!hal.buffer>
  vm.import private @hal.device.allocator(%device : !vm.ref<!hal.device>) -> !vm.ref<?>
  vm.import private @hal.device.queue.fill(%device : !vm.ref<!hal.device>, %affinity : i64, %wait : !vm.ref<?>, %signal : !vm.ref<?>, %target : !vm.ref<!hal.buffer>, %offset : i64, %length : i64, %pattern : i64, %pattern_length : i32, %flags : i64)
  vm.import private @hal.devices.get(%index : i32) -> !vm.ref<!hal.device>
  vm.import private @hal.executable.create(%device : !vm.ref<!hal.device>, %affinity : i64, %format : !vm.buffer, %data : !vm.buffer, %constants : !vm.buffer) -> !vm.ref<?>

  vm.rodata private @letters dense<[97, 98, 99, 100]> : tensor<4xi8>

  // Imports a range of "abcd" with no leave to decline, and returns the bare buffer.
  vm.export @import
  vm.func private @import(%offset : i64, %length : i64) -> !vm.ref<!hal.buffer> {
    %zero = vm.const.i32 0
    %all = vm.const.i64 -1
    %host = vm.const.i32 86
    %read = vm.const.i32 16777217
    %letters = vm.const.ref.rodata @letters : !vm.buffer
    %device = vm.call @hal.devices.get(%zero) : (i32) -> !vm.ref<!hal.device>
    %allocator = vm.call @hal.device.allocator(%device) : (!vm.ref<!hal.device>) -> !vm.ref<?>
    %buffer = vm.call @hal.allocator.import(%allocator, %zero, %all, %host, %read, %letters, %offset, %length)
        : (!vm.ref<?>, i32, i64, i32, i32, !vm.buffer, i64, i64) -> !vm.ref<!hal.buffer>
    vm.return %buffer : !vm.ref<!hal.buffer>
  }

  // Loads some bytes from the start of x.
  vm.export @load
  vm.func private @load(%x : !vm.ref<!hal.buffer_view>, %length : i32) -> i32 {
    %start = vm.const.i64 0
    %buffer = vm.call @hal.buffer_view.buffer(%x) : (!vm.ref<!hal.buffer_view>) -> !vm.ref<!hal.buffer>
    %value = vm.call @hal.buffer.load(%buffer, %start, %length) : (!vm.ref<!hal.buffer>, i64, i32) -> i32
    vm.return %value : i32
  }

  // Fills all of x with a pattern of some length, and signals nothing.
  vm.export @fill
  vm.func private @fill(%x : !vm.ref<!hal.buffer_view>, %length : i32) -> !vm.ref<!hal.buffer_view> {
    %first = vm.const.i32 0
    %zero = vm.const.i64 0
    %all = vm.const.i64 -1
    %pattern = vm.const.i64 0x04030201
    %none = vm.const.ref.zero : !vm.ref<?>
    %device = vm.call @hal.devices.get(%first) : (i32) -> !vm.ref<!hal.device>
    %buffer = vm.call @hal.buffer_view.buffer(%x) : (!vm.ref<!hal.buffer_view>) -> !vm.ref<!hal.buffer>
    vm.call @hal.device.queue.fill(%device, %all, %none, %none, %buffer, %zero, %all, %pattern, %length, %zero)
        : (!vm.ref<!hal.device>, i64, !vm.ref<?>, !vm.ref<?>, !vm.ref<!hal.buffer>, i64, i64, i64, i32, i64) -> ()
    vm.return %x : !vm.ref<!hal.buffer_view>
  }

  // Takes a view for a buffer.
  vm.export @confuse
  vm.func private @confuse(%x : !vm.ref<?>) -> i64 {
    %length = vm.call @hal.buffer.length(%x) : (!vm.ref<?>) -> i64
    vm.return %length : i64
  }

  vm.export @specialize
  vm.func private @specialize() -> !vm.ref<?> {
    %first = vm.const.i32 0
    %all = vm.const.i64 -1
    %letters = vm.const.ref.rodata @letters : !vm.buffer
    %device = vm.call @hal.devices.get(%first) : (i32) -> !vm.ref<!hal.device>
    %executable = vm.call @hal.executable.create(%device, %all, %letters, %letters, %letters)
        : (!vm.ref<!hal.device>, i64, !vm.buffer, !vm.buffer, !vm.buffer) -> !vm.ref<?>
    vm.return %executable : !vm.ref<?>
  }

  // Returns x, and then a device, which is null if there is none of that index.
  vm.export @device
  vm.func private @device(%x : !vm.ref<?>, %index : i32) -> (!vm.ref<?>, !vm.ref<!hal.device>) {
    %device = vm.call @hal.devices.get(%index) : (i32) -> !vm.ref<!hal.device>
    vm.return %x, %device : !vm.ref<?>, !vm.ref<!hal.device>
  }
}
