// Returns the square of 2x, with the help of library.mlir.
func.func private @library.square(tensor<?xf32>) -> tensor<?xf32>
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %twice = arith.addf %x, %x : tensor<?xf32>
  %y = call @library.square(%twice) : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
