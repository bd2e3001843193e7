//go:build !unix

package watch

import (
	"os"
	"os/exec"
)

func isolate(*exec.Cmd) {}

// quit has no signal here that asks for stacks.
func quit(p *os.Process) { kill(p) }

// kill fails only if the process has ended.
func kill(p *os.Process) { _ = p.Kill() }
