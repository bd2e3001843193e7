// Package isa executes AMDGPU machine code for the chips whose instruction set
// package chip describes.
//
// A [Processor] stands for the compute units of one GPU. It takes a [Launch],
// sets up each wavefront's registers from the kernel descriptor as hardware
// does, and interprets the code against the caller's [access.Memory]. Whatever stops a
// kernel is a [*Fault].
//
// Package decode gives every generation's instructions one shape. Each is compiled
// once into a step, a closure over its operands; a vector step hands whole runs of
// lanes to a kernel, whose Go types say how the operands are read and written.
// A worker runs the waves of one workgroup in turns, and recruits more workers
// once a dispatch has proved long enough.
//
// Results are exact where the ISA defines them. Elsewhere they may differ from
// hardware's: approximations such as v_rcp and v_exp are closer, dot and matrix
// products of narrow floats round once, and a new NaN has the host's sign.
// Every instruction completes before the next, so a missing s_waitcnt goes unseen,
// and no floating-point exception is raised.
// Images, formatted buffers, scalar stores, GDS and interrupts are not
// implemented; the instructions for them are illegal here.
package isa
