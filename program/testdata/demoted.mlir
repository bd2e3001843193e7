// Returns a - b. It is compiled with f64 demoted to f32.
func.func @subtract(%a: tensor<3xf64>, %b: tensor<3xf64>) -> tensor<3xf64> {
  %d = arith.subf %a, %b : tensor<3xf64>
  return %d : tensor<3xf64>
}
