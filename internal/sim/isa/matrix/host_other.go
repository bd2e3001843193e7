//go:build !amd64

package matrix

func hostRoutines() *routineSet { return nil }
