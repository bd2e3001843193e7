// Package cpu lets package program run the code that IREE compiles for the CPU,
// on the device "local". Import it for that effect:
//
//	import _ "github.com/gohal/gohal/program/cpu"
//
// It works on Linux, on x86-64 and arm64, and does nothing elsewhere. It needs
// no cgo, but makes the binary depend on the system's C library.
//
// A program's code runs inside the process, on its threads' stacks, with
// denormal numbers flushed to zero as in IREE's own runtime. The structure of a
// file is checked, but its code is trusted: a stray access, or an instruction
// that the CPU lacks, ends the process.
package cpu
