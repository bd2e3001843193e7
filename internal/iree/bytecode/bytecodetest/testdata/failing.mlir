vm.module @failing {
  vm.export @outer
  vm.func @outer(%code: i32) {
    vm.call @inner(%code) : (i32) -> ()
    vm.return
  }

  vm.func private @inner(%code: i32) attributes {inlining_policy = #util.inline.never} {
    vm.cond_fail %code, "as asked"
    vm.return
  }
}
