// Returns (a + b) * a, in two dispatches. It is compiled to take a wait fence and a signal fence.
func.func @main(%a: tensor<3xf32>, %b: tensor<3xf32>) -> tensor<3xf32> {
  %sum = arith.addf %a, %b : tensor<3xf32>
  %kept = util.optimization_barrier %sum : tensor<3xf32>
  %y = arith.mulf %kept, %a : tensor<3xf32>
  return %y : tensor<3xf32>
}

// Returns 2x. Unless status is zero it fails instead, with that work in flight.
func.func @checked(%x: tensor<3xf32>, %status: i32) -> tensor<3xf32> {
  %y = arith.addf %x, %x : tensor<3xf32>
  %kept = util.optimization_barrier %y : tensor<3xf32>
  util.status.check_ok %status, "the status is not zero"
  return %kept : tensor<3xf32>
}
