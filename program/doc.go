// Package program runs whole models: the .vmfb files that IREE's compiler makes
// from ONNX, PyTorch and JAX.
//
// [Load] puts a program's kernels, constants and weights on a device, and
// [Program.Call] runs one of its functions. Arguments and results are tensors on
// the device, so one call's results can feed the next.
//
// A program for AMD or NVIDIA GPUs needs only the device's driver. One for the CPU
// runs on the local driver, and also needs
//
//	import _ "github.com/gohal/gohal/program/cpu"
//
// A program is trusted code. Its bytecode is verified, but its kernels are machine
// code that can do whatever the process can.
package program
