package hsa

import "github.com/gohal/gohal/hal"

// Executable is a file that a [Driver] has loaded.
type Executable interface {
	hal.Executable
	// ManagedVariables returns those of the code objects that are loaded so far.
	// Kernels reach them without being given them.
	ManagedVariables() []hal.Buffer
}
