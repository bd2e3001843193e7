// Package isa executes AMDGPU machine code for the chips whose instruction set
// package chip describes.
//
// A [Processor] stands for the compute units of one GPU. It takes a [Launch],
// sets up each wavefront's registers from the kernel descriptor as hardware
// does, and interprets the code against the caller's [access.Memory].
// Whatever stops a kernel is a [*Fault].
//
// Code runs in three stages. Package decode turns machine words into instructions
// that look alike for every generation. A compiler turns each instruction, once,
// into a step: a closure that holds its operands. A wave then runs the steps, one
// basic block at a time. A vector step fetches its operands for all lanes, has
// package alu compute the result, and stores that.
//
// A worker is a goroutine that runs one workgroup at a time, giving its waves turns.
// A dispatch starts with one worker, and gets more if it runs for long.
//
// Results are exact where the ISA defines them. Elsewhere they may differ from
// hardware's: approximations such as v_rcp and v_exp are more accurate, dot and
// matrix products of narrow floats round only once, and an operation that makes a
// NaN gives it the sign that the host does. Every instruction completes before the
// next, so a missing s_waitcnt has no effect. No floating-point exception is raised.
//
// Images, formatted buffers, scalar stores, GDS and interrupts are not
// implemented; the instructions for them are illegal here.
package isa
