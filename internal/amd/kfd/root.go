package kfd

import (
	"embed"
	"io/fs"
)

// Rooted is a [System] that also shows the files around the driver.
type Rooted interface {
	System
	// Root returns the whole file system, with names such as "sys/bus/pci/devices".
	Root() fs.FS
}

// Root returns the file system of sys, or an empty one if sys is not [Rooted].
func Root(sys System) fs.FS {
	if rooted, ok := sys.(Rooted); ok {
		return rooted.Root()
	}
	return embed.FS{}
}
