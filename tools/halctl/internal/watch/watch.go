// Package watch runs a process that may crash, hang, or even outlast being killed.
package watch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// Outcome is how a process ended.
type Outcome string

// The outcomes.
const (
	Passed Outcome = "passed"
	// Failed is the exit status 1, or a process that did not start.
	Failed Outcome = "failed"
	// Crashed is any other status, or a signal.
	Crashed     Outcome = "crashed"
	Hung        Outcome = "hung"
	Interrupted Outcome = "interrupted"
)

// End is an outcome, with what else is known of it.
type End struct {
	Outcome Outcome
	Detail  string
}

// grace is how long a process has to obey a signal.
const grace = 3 * time.Second

// Run runs cmd and copies its output and errors to out, in whole lines. Of a flood
// it copies the start and the end.
//
// progress is given each line, and reports whether that marks a step forward. After
// limit without one, or when ctx ends, the process is asked for its stacks, then
// killed, and then left behind: one that is stuck in a GPU's kernel driver never ends.
func Run(ctx context.Context, cmd *exec.Cmd, out io.Writer, limit time.Duration, progress func(line string) bool) End {
	pipe, err := start(cmd)
	if err != nil {
		return End{Failed, err.Error()}
	}
	defer pipe.Close() //nolint:errcheck // It was only read.
	lines, returned, exited := make(chan string), make(chan struct{}), make(chan error, 1)
	defer close(returned)
	go readLines(pipe, lines, returned)
	go func(exited chan<- error) { exited <- cmd.Wait() }(exited)

	clipped := clip{w: out}
	defer clipped.flush()
	timer, interrupt := time.NewTimer(limit), ctx.Done()
	defer timer.Stop()
	var end End
	var stopped, killed bool
	stop := func(why End) {
		end, stopped, interrupt = why, true, nil
		quit(cmd.Process)
		timer.Reset(grace)
	}
	for lines != nil || exited != nil {
		select {
		case line, ok := <-lines:
			if !ok {
				lines = nil
			} else if clipped.add(line); !stopped && progress(line) {
				clipped.flush()
				timer.Reset(limit)
			}
		case err := <-exited:
			if exited, interrupt = nil, nil; !stopped {
				end = ending(err)
			}
			timer.Reset(grace) // A process that it started may hold the pipe open.
		case <-interrupt:
			stop(End{Outcome: Interrupted})
		case <-timer.C:
			switch {
			case killed && exited != nil:
				end.Detail = "could not be killed, and was left behind"
				return end
			case killed:
				return end
			case stopped || exited == nil:
				killed = true
				kill(cmd.Process)
				timer.Reset(grace)
			default:
				stop(End{Hung, fmt.Sprintf("stopped after %v", limit)})
			}
		}
	}
	return end
}

// start starts cmd, and returns the pipe that it writes to.
func start(cmd *exec.Cmd) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close() //nolint:errcheck // The process has its own copy, and nothing was written to this.
	cmd.Stdout, cmd.Stderr = w, w
	isolate(cmd)
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// readLines sends the start of each line, until r ends or returned is closed.
func readLines(r io.Reader, lines chan<- string, returned <-chan struct{}) {
	defer close(lines)
	for reader := bufio.NewReader(r); ; {
		text, more, err := reader.ReadLine()
		if err != nil {
			return
		}
		line := string(text)
		if more {
			line += " [cut]"
		}
		for more {
			_, more, _ = reader.ReadLine() // An error comes again with the next line.
		}
		select {
		case lines <- line:
		case <-returned:
			return
		}
	}
}

func ending(err error) End {
	if err == nil {
		return End{Outcome: Passed}
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return End{Outcome: Failed}
	}
	return End{Crashed, err.Error()}
}
