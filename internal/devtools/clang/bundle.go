package clang

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// Object is an AMDGPU code object and the target id it was compiled for.
type Object struct {
	Target string
	Code   []byte
}

// Bundle packs objects into an offload bundle, as hipcc does.
func Bundle(ctx context.Context, objects []Object, compress bool) ([]byte, error) {
	dir, err := os.MkdirTemp("", "gohal-bundle")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	out := filepath.Join(dir, "out")
	args := []string{"--type=o", "--bundle-align=4096", "--output=" + out, "--input=" + os.DevNull}
	if compress {
		args = append(args, "--compress")
	}
	ids := []string{"host-x86_64-unknown-linux"}
	suffix := Suffix
	for i, object := range objects {
		path := filepath.Join(dir, strconv.Itoa(i))
		if err := os.WriteFile(path, object.Code, 0o600); err != nil {
			return nil, err
		}
		args = append(args, "--input="+path)
		ids = append(ids, "hipv4-amdgcn-amd-amdhsa--"+object.Target)
		if newer := suffixFor(object.Target); newer != Suffix {
			suffix, ids[0] = newer, "host-x86_64-unknown-linux-gnu"
		}
	}
	args = append(args, "--targets="+strings.Join(ids, ","))
	if err := run(exec.CommandContext(ctx, "clang-offload-bundler"+suffix, args...)); err != nil {
		return nil, fmt.Errorf("bundle: %w", err)
	}
	return os.ReadFile(out)
}
