// Appends a piece to start, a number of times.
func.func @append(%start: tensor<?xi32>, %piece: tensor<2xi32>, %times: tensor<i32>) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %t = tensor.extract %times[] : tensor<i32>
  %n = arith.index_cast %t : i32 to index
  %all = scf.for %i = %c0 to %n step %c1 iter_args(%list = %start) -> tensor<?xi32> {
    %longer = tensor.concat dim(0) %list, %piece : (tensor<?xi32>, tensor<2xi32>) -> tensor<?xi32>
    scf.yield %longer : tensor<?xi32>
  }
  return %all : tensor<?xi32>
}

// Applies x = 5x + 1 a number of times, with a new tensor for each.
func.func @iterate(%x: tensor<4xi32>, %turns: tensor<i32>) -> tensor<4xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %five = arith.constant dense<5> : tensor<4xi32>
  %one = arith.constant dense<1> : tensor<4xi32>
  %t = tensor.extract %turns[] : tensor<i32>
  %n = arith.index_cast %t : i32 to index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%v = %x) -> tensor<4xi32> {
    %m = arith.muli %v, %five : tensor<4xi32>
    %kept = util.optimization_barrier %m : tensor<4xi32>
    %next = arith.addi %kept, %one : tensor<4xi32>
    scf.yield %next : tensor<4xi32>
  }
  return %y : tensor<4xi32>
}

// Doubles x until its first element is negative, which for a positive one is never.
func.func @forever(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %y = scf.while (%v = %x) : (tensor<4xf32>) -> tensor<4xf32> {
    %first = tensor.extract %v[%c0] : tensor<4xf32>
    %more = arith.cmpf oge, %first, %zero : f32
    scf.condition(%more) %v : tensor<4xf32>
  } do {
  ^bb0(%v: tensor<4xf32>):
    %next = arith.addf %v, %v : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// Adds x to itself a number of times, with a new tensor for each, and never waits for the device meanwhile.
func.func @count(%x: tensor<?xi32>, %turns: index) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %turns step %c1 iter_args(%v = %x) -> tensor<?xi32> {
    %next = arith.addi %v, %x : tensor<?xi32>
    scf.yield %next : tensor<?xi32>
  }
  return %y : tensor<?xi32>
}
