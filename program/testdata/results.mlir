// Returns its argument.
func.func @same(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

// Returns a + b and a * b, which the compiler puts in one allocation.
func.func @both(%a: tensor<3xf32>, %b: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %sum = arith.addf %a, %b : tensor<3xf32>
  %product = arith.mulf %a, %b : tensor<3xf32>
  return %sum, %product : tensor<3xf32>, tensor<3xf32>
}

// Returns a constant of the program.
func.func @primes() -> tensor<5xi32> {
  %primes = arith.constant dense<[2, 3, 5, 7, 11]> : tensor<5xi32>
  return %primes : tensor<5xi32>
}

// Returns 2x, and traces it.
func.func @traced(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = arith.addf %x, %x : tensor<3xf32>
  flow.tensor.trace "doubled" = [%y : tensor<3xf32>]
  return %y : tensor<3xf32>
}

func.func private @require(%status: i32) attributes {noinline, inlining_policy = #util.inline.never} {
  util.status.check_ok %status, "the status is not zero"
  return
}

// Returns 2x. Unless status is zero it fails instead, once it holds that result.
func.func @checked(%x: tensor<3xf32>, %status: i32) -> tensor<3xf32> {
  %y = arith.addf %x, %x : tensor<3xf32>
  %kept = util.optimization_barrier %y : tensor<3xf32>
  call @require(%status) : (i32) -> ()
  return %kept : tensor<3xf32>
}
