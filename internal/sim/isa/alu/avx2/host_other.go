//go:build !amd64

package avx2

var routines map[string]routine

// run is never called, as no op has a routine.
var run func(s *State, op *Op, p *Program) (last *Program, instruction uint8)
