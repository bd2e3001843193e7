// Package isa executes AMDGPU machine code for the chips whose instruction set
// package chip describes.
//
// A [Processor] stands for the compute units of one GPU. It takes a [Launch],
// sets up each wavefront's registers from the kernel descriptor as hardware
// does, and interprets the code against the caller's [access.Memory].
// Whatever stops a kernel is a [*Fault].
//
// Code runs in three stages. Package decode turns machine words into instructions that look alike
// for every generation, each with the operation that package optable lists for it. A compiler turns
// each instruction, once, into a step: a closure that holds its operands. A wave then runs one block
// of them at a time. A vector step fetches its operands for all lanes, has package alu or matrix
// compute the result, and stores that.
//
// The steps define what an instruction does. One with plain operands also gets ops of package
// avx2, which do the same far faster. Its step then runs only if they decline.
//
// A worker is a goroutine that runs one workgroup at a time, giving its waves turns.
// A dispatch starts with one worker, and gets more if it runs for long. It parks a workgroup that
// waits, and starts others for as long as the chip would have room for them.
//
// Every instruction completes before the next, so a missing s_waitcnt changes no result. The
// manual's page on instructions says where results may differ from hardware's.
//
// A launch may have checks. Package hazard then finds missing waits, package race finds races in what
// the files check*.go tell it, and the files taint*.go follow values that nobody wrote.
package isa
