package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
)

// sourceAt returns the kernels at a path: Triton's, for a JSON file or a folder, or else a file's.
func sourceAt(path string) (source executable.Source, isTriton bool) {
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
		return executable.Triton(os.DirFS(path)), true
	case err == nil && filepath.Ext(path) == ".json":
		return executable.Triton(os.DirFS(filepath.Dir(path)), filepath.Base(path)), true
	}
	return executable.File(path), false
}

// contradiction returns a warning if the launch is of Triton's bare code, and goes
// against the JSON beside it. Such a launch succeeds, with wrong results.
func (l *launch) contradiction(ctx context.Context, dev *device.Device, bare hal.FunctionInfo) string {
	extension := filepath.Ext(l.file)
	path := strings.TrimSuffix(l.file, extension) + ".json"
	source, isTriton := sourceAt(path)
	if !isTriton || extension != ".hsaco" && extension != ".cubin" {
		return ""
	}
	// A JSON that cannot be loaded is not Triton's, or not this kernel's.
	exe, err := dev.Load(ctx, source)
	if err != nil {
		return ""
	}
	function, err := exe.FunctionContext(ctx, l.kernel)
	if err != nil {
		return ""
	}
	want := function.Info()
	items, lds := int(want.GroupSize[0]), int64(want.SharedBytes)-int64(bare.SharedBytes)
	sizeAgrees := l.groupSize == nil && bare.GroupSize == want.GroupSize || l.groupSize != nil && l.groupSize[0] == items
	if sizeAgrees && int64(l.lds) >= lds {
		return ""
	}
	return fmt.Sprintf("Triton compiled %s for --group-size %d --lds %d, and any other launch gives wrong results; run %s instead, which sets both",
		l.kernel, items, lds, path)
}
