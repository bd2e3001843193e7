package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gohal/gohal/internal/devtools/testenv"
)

// compile runs iree-compile in a folder, with input as its standard input, and returns its output.
func compile(ctx context.Context, dir, input string, args ...string) ([]byte, error) {
	tools, err := testenv.ToolsDir()
	if err != nil {
		return nil, err
	}
	var messages strings.Builder
	cmd := exec.CommandContext(ctx, filepath.Join(tools, "python", "bin", "iree-compile"), args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(input), &messages
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("iree-compile, which .ci/install provides: %w\n%s", err, &messages)
	}
	return output, nil
}
