// Package native is an HSA runtime written in Go, straight on the kernel's interface. It needs no
// ROCm, only Linux 6.5 or later. It has run on the virtual GPU alone.
//
// The kernel keeps one state for a whole process, and never lets go of some of it: the render node
// that holds each GPU's address space, and the page of event mailboxes. So all Runtimes on one
// [kfd.System] share that state, and it outlives them until [Release]. For the same reason this
// package and ROCr cannot use the same GPU in one process.
//
// Left to itself, Linux steps over a trap and halts a wave at an illegal instruction without a word.
// This package installs a trap handler that reports both as an error of the queue. Unlike ROCr's,
// it also stops at a debugger's trap.
package native
