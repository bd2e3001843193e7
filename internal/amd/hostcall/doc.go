// Package hostcall is the host's half of printf, assert and malloc, as ROCm's device
// libraries and LLVM compile them.
//
// A wave that makes a hostcall puts a packet on a list in shared memory, rings a doorbell,
// and spins until a [Server] has answered. OpenCL's printf, and HIP's buffered one, only
// append to a [PrintBuffer], which the host reads once the kernel has ended.
//
// A kernel controls every byte of that memory, and may change it at any time. So each
// value is read once, and is checked before it is used.
package hostcall
