package program_test

// Most programs have code for the virtual GPU's default chip, and for both kinds of CPU.
//go:generate -command programgen go run ../internal/devtools/programgen
//go:generate -command portable go run ../internal/devtools/programgen -targets hip:gfx942,local:x86_64,local:aarch64
//go:generate portable testdata/affine.mlir testdata/held.mlir testdata/held_state.mlir testdata/indirect.mlir testdata/library.mlir testdata/linked.mlir testdata/loops.mlir testdata/results.mlir testdata/scale.mlir testdata/state.mlir testdata/undeclared.mlir
//go:generate portable testdata/types.mlir --iree-input-demote-f64-to-f32=false
//go:generate portable testdata/demoted.mlir --iree-input-demote-f64-to-f32=true
//go:generate portable testdata/async.mlir --iree-execution-model=async-external
//go:generate programgen testdata/future.mlir testdata/hal.mlir
//go:generate programgen testdata/raw.mlir --compile-mode=vm

// One program is also built for single kinds of device, and for several chips.
//go:generate programgen -targets hip:gfx942 -o {name}.hip.vmfb testdata/scale.mlir
//go:generate programgen -targets amdgpu:gfx942 -o {name}.amdgpu.vmfb testdata/scale.mlir
//go:generate programgen -targets cuda:sm_60 -o {name}.cuda.vmfb testdata/scale.mlir
//go:generate programgen -targets local:x86_64,local:aarch64 -o {name}.local.vmfb testdata/scale.mlir
//go:generate programgen -targets amdgpu:gfx942,amdgpu:gfx1100 -o {name}.amdgpu-chips.vmfb testdata/scale.mlir

// The compiler cannot leave the kinds of two devices open.
//go:generate programgen -targets hip:gfx942 -devices 2 -o {name}.hip.vmfb testdata/two_devices.mlir
//go:generate programgen -targets local:x86_64,local:aarch64 -devices 2 -o {name}.local.vmfb testdata/two_devices.mlir
