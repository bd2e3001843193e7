// The programs of the conformance suite. All arithmetic wraps at 32 bits.

// Returns x, 2x, and x again. The length is dynamic, so each call records its kernel and copies anew.
// The $ is in its kernel's name too, as it is in those of ONNX and PyTorch models.
func.func @sandwich$dynamic(%x: tensor<?xi32>) -> tensor<?xi32> {
  %twice = arith.addi %x, %x : tensor<?xi32>
  %all = tensor.concat dim(0) %x, %twice, %x : (tensor<?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
  return %all : tensor<?xi32>
}

#each = affine_map<(i) -> (i)>

util.global private @gain = #flow.parameter.named<"cts"::"gain"> : tensor<256xi32>
util.global private mutable @total = dense<1> : tensor<256xi32>

// Sets total to (total + x) * gain, and returns that. Its two kernels are recorded once, at load.
func.func @accumulate(%x: tensor<256xi32>) -> tensor<256xi32> {
  %total = util.global.load @total : tensor<256xi32>
  %gain = util.global.load @gain : tensor<256xi32>
  %sum = flow.dispatch.region -> (tensor<256xi32>) {
    %empty = tensor.empty() : tensor<256xi32>
    %added = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]}
        ins(%total, %x : tensor<256xi32>, tensor<256xi32>) outs(%empty : tensor<256xi32>) {
    ^bb0(%a: i32, %b: i32, %unused: i32):
      %c = arith.addi %a, %b : i32
      linalg.yield %c : i32
    } -> tensor<256xi32>
    flow.return %added : tensor<256xi32>
  }
  %next = arith.muli %sum, %gain : tensor<256xi32>
  util.global.store %next, @total : tensor<256xi32>
  return %next : tensor<256xi32>
}

// Returns x * gain. It takes a fence to wait for, and one to signal.
func.func @amplify(%x: tensor<256xi32>) -> tensor<256xi32> attributes {iree.abi.model = "coarse-fences"} {
  %gain = util.global.load @gain : tensor<256xi32>
  %y = arith.muli %x, %gain : tensor<256xi32>
  return %y : tensor<256xi32>
}
