// Needs a version of the hal module that does not exist.
func.func private @hal.from_the_future() attributes {vm.version = 999 : i32}
func.func @main() {
  call @hal.from_the_future() : () -> ()
  return
}
