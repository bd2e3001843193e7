// A stand-in for MiniLM. A token's vector is 1 at its id and 0 elsewhere, so the
// vector of a text counts its tokens.
func.func @torch_jit(%ids: tensor<?x?xi64>, %mask: tensor<?x?xi64>, %types: tensor<?x?xi64>) -> tensor<?x?x384xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %ids, %c0 : tensor<?x?xi64>
  %columns = tensor.dim %ids, %c1 : tensor<?x?xi64>
  %empty = tensor.empty(%rows, %columns) : tensor<?x?x384xf32>
  %vectors = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, j)>, affine_map<(i, j, k) -> (i, j, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%ids : tensor<?x?xi64>) outs(%empty : tensor<?x?x384xf32>) {
  ^bb0(%id: i64, %unused: f32):
    %index = linalg.index 2 : index
    %k = arith.index_cast %index : index to i64
    %hot = arith.cmpi eq, %id, %k : i64
    %value = arith.uitofp %hot : i1 to f32
    linalg.yield %value : f32
  } -> tensor<?x?x384xf32>
  return %vectors : tensor<?x?x384xf32>
}
