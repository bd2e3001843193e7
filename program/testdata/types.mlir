// Doubles b, and squares h.
func.func @halves(%b: tensor<3xbf16>, %h: tensor<3xf16>) -> (tensor<3xbf16>, tensor<3xf16>) {
  %b2 = arith.addf %b, %b : tensor<3xbf16>
  %h2 = arith.mulf %h, %h : tensor<3xf16>
  return %b2, %h2 : tensor<3xbf16>, tensor<3xf16>
}

// Returns keep != (x > 0), and x where keep is set.
func.func @mask(%keep: tensor<5xi1>, %x: tensor<5xf32>) -> (tensor<5xi1>, tensor<5xf32>) {
  %zero = arith.constant dense<0.0> : tensor<5xf32>
  %positive = arith.cmpf ogt, %x, %zero : tensor<5xf32>
  %differ = arith.xori %keep, %positive : tensor<5xi1>
  %kept = arith.select %keep, %x, %zero : tensor<5xi1>, tensor<5xf32>
  return %differ, %kept : tensor<5xi1>, tensor<5xf32>
}

// Returns the larger bytes, taken as unsigned.
func.func @larger(%a: tensor<3xi8>, %b: tensor<3xi8>) -> tensor<3xi8> {
  %larger = arith.maxui %a, %b : tensor<3xi8>
  return %larger : tensor<3xi8>
}

// Returns count + 1, 2 * gain and x * gain.
func.func @scalars(%count: i32, %gain: f32, %x: tensor<f32>) -> (i32, f32, tensor<f32>) {
  %one = arith.constant 1 : i32
  %next = arith.addi %count, %one : i32
  %twice = arith.addf %gain, %gain : f32
  %empty = tensor.empty() : tensor<f32>
  %g = linalg.fill ins(%gain : f32) outs(%empty : tensor<f32>) -> tensor<f32>
  %y = arith.mulf %x, %g : tensor<f32>
  return %next, %twice, %y : i32, f32, tensor<f32>
}

// Returns count + 1 and 2 * gain, in 64 bits.
func.func @wide_scalars(%count: i64, %gain: f64) -> (i64, f64) {
  %one = arith.constant 1 : i64
  %next = arith.addi %count, %one : i64
  %twice = arith.addf %gain, %gain : f64
  return %next, %twice : i64, f64
}

// Returns a - b.
func.func @subtract(%a: tensor<3xf64>, %b: tensor<3xf64>) -> tensor<3xf64> {
  %d = arith.subf %a, %b : tensor<3xf64>
  return %d : tensor<3xf64>
}
