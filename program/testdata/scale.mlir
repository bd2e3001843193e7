// Multiplies any number of rows of three by a factor.
func.func @main(%factor: tensor<f32>, %x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> ()>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%factor, %x : tensor<f32>, tensor<?x3xf32>) outs(%x : tensor<?x3xf32>) {
  ^bb0(%s: f32, %v: f32, %unused: f32):
    %m = arith.mulf %s, %v : f32
    linalg.yield %m : f32
  } -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}
