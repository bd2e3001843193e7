// A module for linked.mlir to call.
module @library {
  func.func @square(%x: tensor<?xf32>) -> tensor<?xf32> {
    %y = arith.mulf %x, %x : tensor<?xf32>
    return %y : tensor<?xf32>
  }
}
