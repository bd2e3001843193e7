// Package hazard finds the two mistakes of timing that machine code can make, and that a
// simulator would hide by completing each instruction at once: a register is used before the
// s_waitcnt that covers its load, or with too few wait states after an earlier instruction.
//
// Both depend only on the path that a wave takes. A [State] holds what is still under way at
// a point of that path. An [Automaton] takes a wave from one state to the next, a [Block] at
// a time, and remembers each transition, so that a loop costs one look-up for each block.
//
// A finding is meant to be a certain mistake. Where AMD's manuals and LLVM ask for different
// waits, the rules here take the shorter.
package hazard
