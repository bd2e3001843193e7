package kfd

import (
	"embed"
	"io/fs"
)

// Root returns the files that surround the driver of sys, such as "sys/bus/pci/devices". A System
// that has any offers them by a method Root; the others get an empty tree.
func Root(sys System) fs.FS {
	if rooted, ok := sys.(interface{ Root() fs.FS }); ok {
		return rooted.Root()
	}
	return embed.FS{}
}
