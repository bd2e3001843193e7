// Each function becomes one dispatch, whose bindings are its arguments and then its result.

func.func @scaled_sum(%x: tensor<1003xf32>, %y: tensor<1003xf32>) -> tensor<1003xf32> {
  %three = arith.constant dense<3.0> : tensor<1003xf32>
  %scaled = arith.mulf %x, %three : tensor<1003xf32>
  %sum = arith.addf %scaled, %y : tensor<1003xf32>
  return %sum : tensor<1003xf32>
}

func.func @transpose(%x: tensor<96x160xf32>) -> tensor<160x96xf32> {
  %empty = tensor.empty() : tensor<160x96xf32>
  %y = linalg.transpose ins(%x : tensor<96x160xf32>) outs(%empty : tensor<160x96xf32>) permutation = [1, 0]
  return %y : tensor<160x96xf32>
}

func.func @row_sums(%x: tensor<19x1024xf32>) -> tensor<19xf32> {
  %zeros = arith.constant dense<0.0> : tensor<19xf32>
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<19x1024xf32>) outs(%zeros : tensor<19xf32>) dimensions = [1]
  return %sums : tensor<19xf32>
}

func.func @softmax(%x: tensor<19x784xf32>) -> tensor<19x784xf32> {
  %empty = tensor.empty() : tensor<19x784xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<19x784xf32>) outs(%empty : tensor<19x784xf32>) -> tensor<19x784xf32>
  return %y : tensor<19x784xf32>
}

func.func @matmul_halves(%a: tensor<128x112xf16>, %b: tensor<112x192xf16>) -> tensor<128x192xf32> {
  %zeros = arith.constant dense<0.0> : tensor<128x192xf32>
  %c = linalg.matmul ins(%a, %b : tensor<128x112xf16>, tensor<112x192xf16>) outs(%zeros : tensor<128x192xf32>) -> tensor<128x192xf32>
  return %c : tensor<128x192xf32>
}

func.func @matmul_odd(%a: tensor<67x45xf32>, %b: tensor<45x83xf32>) -> tensor<67x83xf32> {
  %zeros = arith.constant dense<0.0> : tensor<67x83xf32>
  %c = linalg.matmul ins(%a, %b : tensor<67x45xf32>, tensor<45x83xf32>) outs(%zeros : tensor<67x83xf32>) -> tensor<67x83xf32>
  return %c : tensor<67x83xf32>
}
