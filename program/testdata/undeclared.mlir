// Like the files of ONNX and PyTorch models, this one does not declare its functions' types.

// Returns 2x.
util.func public @main$async(%view: !hal.buffer_view, %wait: !hal.fence, %signal: !hal.fence) -> !hal.buffer_view attributes {iree.abi.stub} {
  %rows = hal.buffer_view.dim<%view : !hal.buffer_view>[0] : index
  %x = hal.tensor.import wait(%wait) => %view : !hal.buffer_view -> tensor<?x2xf32>{%rows}
  %y = arith.addf %x, %x : tensor<?x2xf32>
  %ready = hal.tensor.barrier join(%y : tensor<?x2xf32>) => %signal : !hal.fence
  %result = hal.tensor.export %ready : tensor<?x2xf32>{%rows} -> !hal.buffer_view
  util.return %result : !hal.buffer_view
}

util.func public @main(%view: !hal.buffer_view) -> !hal.buffer_view attributes {iree.abi.stub} {
  %c0 = arith.constant 0 : index
  %forever = arith.constant -1 : i32
  %device = hal.devices.get %c0 : !hal.device
  %none = util.null : !hal.fence
  %done = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  %result = util.call @main$async(%view, %none, %done) : (!hal.buffer_view, !hal.fence, !hal.fence) -> !hal.buffer_view
  %status = hal.fence.await until([%done]) timeout_millis(%forever) flags("None") : i32
  util.return %result : !hal.buffer_view
}
