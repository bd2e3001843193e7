#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>

// The kernel of held.mlir.
hal.executable.source private @kernels {
  hal.executable.export public @hold ordinal(0) layout(#layout) count(%device: !hal.device) -> (index, index, index) {
    %c1 = arith.constant 1 : index
    hal.return %c1, %c1, %c1 : index, index, index
  } <workgroup_size = [1 : index, 1 : index, 1 : index]>
  builtin.module {
    func.func @hold() {
      %flags = hal.interface.binding.subspan layout(#layout) binding(0) : memref<2xi32>
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %before = memref.atomic_rmw addi %one, %flags[%c0] : (i32, memref<2xi32>) -> i32
      scf.while : () -> () {
        // This only reads the flag. A plain load could be moved out of the loop.
        %least = arith.constant -1 : i32
        %released = memref.atomic_rmw maxs %least, %flags[%c1] : (i32, memref<2xi32>) -> i32
        %held = arith.cmpi eq, %released, %zero : i32
        scf.condition(%held)
      } do {
        scf.yield
      }
      return
    }
  }
}

util.global private mutable @total = dense<[10, 20]> : tensor<2xi32>
util.global private mutable @log = dense<0> : tensor<3x2xi32>
util.global private mutable @calls = 0 : index

// Runs hold, adds x and flags to the total, and returns that. It also appends them to the
// log, as a decoder does to its cache: that is written in place, and the other globals are stored last.
util.func public @main(%flags: tensor<2xi32>, %x: tensor<2xi32>) -> tensor<2xi32> {
  %log = util.global.load @log : tensor<3x2xi32>
  %calls = util.global.load @calls : index
  %total = util.global.load @total : tensor<2xi32>
  %released = flow.dispatch @kernels::@hold(%flags) : (tensor<2xi32>) -> %flags
  %step = arith.addi %x, %released : tensor<2xi32>
  %next = arith.addi %total, %step : tensor<2xi32>
  util.global.store %next, @total : tensor<2xi32>
  %longer = tensor.insert_slice %step into %log[%calls, 0] [1, 2] [1, 1] : tensor<2xi32> into tensor<3x2xi32>
  util.global.store %longer, @log : tensor<3x2xi32>
  %c1 = arith.constant 1 : index
  %more = arith.addi %calls, %c1 : index
  util.global.store %more, @calls : index
  util.return %next : tensor<2xi32>
}

util.func public @history() -> tensor<3x2xi32> {
  %log = util.global.load @log : tensor<3x2xi32>
  util.return %log : tensor<3x2xi32>
}

// Never returns.
util.func public @spin() {
  cf.br ^again
^again:
  %calls = util.global.load @calls : index
  %same = util.optimization_barrier %calls : index
  util.global.store %same, @calls : index
  cf.br ^again
}
