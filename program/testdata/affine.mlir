// Returns x * gain + bias, with weights from the scope net.
util.global private @gain = #flow.parameter.named<"net"::"gain"> : tensor<3xf32>
util.global private @bias = #flow.parameter.named<"net"::"bias"> : tensor<3xf32>
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %gain = util.global.load @gain : tensor<3xf32>
  %bias = util.global.load @bias : tensor<3xf32>
  %scaled = arith.mulf %x, %gain : tensor<3xf32>
  %y = arith.addf %scaled, %bias : tensor<3xf32>
  return %y : tensor<3xf32>
}
