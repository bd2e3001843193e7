package avx2

import "golang.org/x/sys/cpu"

var routines = func() map[string]routine {
	// Every processor with these also has F16C, which package cpu does not report.
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 {
		return generated()
	}
	return nil
}()

// run starts at op, which is one of p's, and returns the program and instruction of the op that stopped or declined.
func run(s *State, op *Op, p *Program) (last *Program, instruction uint8)
