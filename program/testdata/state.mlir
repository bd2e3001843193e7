// Keeps the sum and the maximum of all that it is given. observe returns the sum before.
util.global private mutable @total = dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
util.global private mutable @peak = dense<[0.0, 5.0, 0.0]> : tensor<3xf32>
func.func @observe(%x: tensor<3xf32>) -> tensor<3xf32> {
  %total = util.global.load @total : tensor<3xf32>
  %peak = util.global.load @peak : tensor<3xf32>
  %sum = arith.addf %total, %x : tensor<3xf32>
  %max = arith.maximumf %peak, %x : tensor<3xf32>
  util.global.store %sum, @total : tensor<3xf32>
  util.global.store %max, @peak : tensor<3xf32>
  return %total : tensor<3xf32>
}
func.func @state() -> (tensor<3xf32>, tensor<3xf32>) {
  %total = util.global.load @total : tensor<3xf32>
  %peak = util.global.load @peak : tensor<3xf32>
  return %total, %peak : tensor<3xf32>, tensor<3xf32>
}

// Writes a row into the caller's cache, and returns that cache.
func.func @put(%cache: tensor<1024x4xf32> {iree.abi.output = 0 : index}, %row: tensor<4xf32>, %at: i32) -> tensor<1024x4xf32> {
  %i = arith.index_cast %at : i32 to index
  %updated = tensor.insert_slice %row into %cache[%i, 0] [1, 4] [1, 1] : tensor<4xf32> into tensor<1024x4xf32>
  return %updated : tensor<1024x4xf32>
}

util.global private mutable @cache = dense<0.0> : tensor<1024x4xf32>

// Writes a row into the program's own cache.
func.func @remember(%row: tensor<4xf32>, %at: i32) {
  %i = arith.index_cast %at : i32 to index
  %cache = util.global.load @cache : tensor<1024x4xf32>
  %updated = tensor.insert_slice %row into %cache[%i, 0] [1, 4] [1, 1] : tensor<4xf32> into tensor<1024x4xf32>
  util.global.store %updated, @cache : tensor<1024x4xf32>
  return
}

// Returns a row of the program's own cache.
func.func @recall(%at: i32) -> tensor<4xf32> {
  %i = arith.index_cast %at : i32 to index
  %cache = util.global.load @cache : tensor<1024x4xf32>
  %row = tensor.extract_slice %cache[%i, 0] [1, 4] [1, 1] : tensor<1024x4xf32> to tensor<4xf32>
  return %row : tensor<4xf32>
}
