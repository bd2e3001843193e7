//go:build !amd64

package avx2

var routines map[string]Routine
