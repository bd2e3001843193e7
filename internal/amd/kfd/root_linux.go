package kfd

import (
	"io/fs"
	"os"
)

func (host) Root() fs.FS { return os.DirFS("/") }
