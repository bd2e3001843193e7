//go:build unix

package watch

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives the process a group of its own. Ctrl-C then misses it, and kill
// reaches what it starts.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// quit makes a Go program print its stacks and exit. It fails only if the process has ended, as kill does.
func quit(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGQUIT) }

func kill(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
