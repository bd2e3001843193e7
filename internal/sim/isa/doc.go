// Package isa executes AMDGPU machine code for gfx90a, gfx942 and gfx1100.
//
// A [Processor] stands for the compute units of one GPU. It takes a [Launch],
// sets up each wavefront's registers from the kernel descriptor as hardware
// does, and interprets the code against the caller's [Memory]. Whatever stops a
// kernel is a [*Fault].
package isa
