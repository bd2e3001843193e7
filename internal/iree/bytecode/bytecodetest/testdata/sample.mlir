vm.module @sample {
  vm.import private optional @host.maybe(%x: i32) -> i32
  vm.global.i64 private mutable @total = 40 : i64
  vm.rodata private @small dense<[1, 2, 3]> : tensor<3xi8>
  vm.rodata private @large dense<7> : tensor<8192xi8>

  vm.export @constants
  vm.func @constants() -> (!vm.buffer, !vm.buffer) {
    %small = vm.const.ref.rodata @small : !vm.buffer
    %large = vm.const.ref.rodata @large : !vm.buffer
    vm.return %small, %large : !vm.buffer, !vm.buffer
  }

  vm.export @accumulate
  vm.func @accumulate(%n: i64) -> i64 attributes {iree.reflection = {purpose = "adds to the total"}} {
    %old = vm.global.load.i64 @total : i64
    %new = vm.add.i64 %old, %n : i64
    vm.global.store.i64 %new, @total : i64
    vm.return %new : i64
  }

  vm.export @maybe
  vm.func @maybe(%x: i32) -> i32 {
    %y = vm.call @host.maybe(%x) : (i32) -> i32
    vm.return %y : i32
  }

  // The loop's edge has a cycle of 64-bit copies.
  vm.func private @swap(%times: i32, %a: i64, %b: i64) -> i64 attributes {inlining_policy = #util.inline.never} {
    vm.br ^loop(%times, %a, %b : i32, i64, i64)
  ^loop(%n: i32, %x: i64, %y: i64):
    %one = vm.const.i32 1
    %left = vm.sub.i32 %n, %one : i32
    vm.cond_br %n, ^loop(%left, %y, %x : i32, i64, i64), ^done
  ^done:
    vm.return %x : i64
  }

  vm.export @swapped
  vm.func @swapped(%times: i32, %a: i64, %b: i64) -> i64 {
    %x = vm.call @swap(%times, %a, %b) : (i32, i64, i64) -> i64
    vm.return %x : i64
  }
}
