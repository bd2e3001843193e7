package kfd

import (
	"io/fs"
	"os"
)

var _ Rooted = host{}

func (host) Root() fs.FS { return os.DirFS("/") }
