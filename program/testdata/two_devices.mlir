// Returns (2x)^2 - x, and takes the square on a second device.
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %twice = arith.addf %x, %x : tensor<3xf32>
  %there = flow.tensor.transfer %twice : tensor<3xf32> to #hal.device.promise<@__device_1>
  %square = arith.mulf %there, %there : tensor<3xf32>
  %back = flow.tensor.transfer %square : tensor<3xf32> to #hal.device.promise<@__device_0>
  %y = arith.subf %back, %x : tensor<3xf32>
  return %y : tensor<3xf32>
}
