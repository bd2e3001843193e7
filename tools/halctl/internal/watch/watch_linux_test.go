package watch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func shell(t *testing.T, script string, limit time.Duration, progress func(string) bool) (End, string) {
	t.Helper()
	var out strings.Builder
	end := Run(t.Context(), exec.Command("/bin/sh", "-c", script), &out, limit, progress)
	return end, out.String()
}

func never(string) bool { return false }

func TestEndings(t *testing.T) {
	for script, want := range map[string]End{
		"echo last":                   {Outcome: Passed},
		"printf last >&2; exit 1":     {Outcome: Failed},
		"echo last; exit 2":           {Crashed, "exit status 2"},
		"echo last; kill -KILL $$":    {Crashed, "signal: killed"},
		"sleep 600 & echo last; exit": {Outcome: Passed},
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			end, out := shell(t, script, time.Hour, never)
			assert.Equal(t, want, end)
			assert.Equal(t, "last\n", out)
		})
	}
	assert.Equal(t, Failed, Run(t.Context(), exec.Command(t.TempDir()), nil, time.Hour, never).Outcome)
}

func TestOutputIsNoProgress(t *testing.T) {
	t.Parallel()
	end, _ := shell(t, "trap '' QUIT; while :; do echo busy; sleep 0.1; done", time.Second, never)
	assert.Equal(t, End{Hung, "stopped after 1s"}, end)
}

func TestProgressRenewsTheLimit(t *testing.T) {
	t.Parallel()
	end, _ := shell(t, "for i in $(seq 40); do echo $i; sleep 0.1; done", 3*time.Second, func(string) bool { return true })
	assert.Equal(t, End{Outcome: Passed}, end)
}

func TestAFloodKeepsItsStartAndItsEnd(t *testing.T) {
	_, out := shell(t, "seq 100000; head -c 100000 /dev/zero; echo; echo last", time.Hour, never)
	assert.Less(t, len(out), 3*clipBytes)
	assert.Regexp(t, `(?s)^1\n2\n.*\n\[\d+ lines left out\]\n.*\n100000\n\x00+ \[cut\]\nlast\n$`, out)
}

// traceVariable makes the test binary the tracer of a process, until its input ends.
const traceVariable = "WATCH_TEST_TRACE"

func TestMain(m *testing.M) {
	pid, err := strconv.Atoi(os.Getenv(traceVariable))
	if err != nil {
		os.Exit(m.Run())
	}
	runtime.LockOSThread()
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(pid), 0, unix.PTRACE_O_TRACEEXIT, 0, 0)
	fmt.Println(int(errno))
	_, _ = io.ReadAll(os.Stdin)
}

// A tracer that holds a process at its exit keeps it alive, as a stuck kernel driver does.
func TestAProcessThatCannotBeKilledIsLeftBehind(t *testing.T) {
	t.Parallel()
	var pid string
	var errno int
	end, _ := shell(t, "echo $$; exec sleep 600", time.Second, func(line string) bool {
		pid = line
		tracer := exec.CommandContext(t.Context(), os.Args[0])
		tracer.Env = append(os.Environ(), traceVariable+"="+pid)
		_, inErr := tracer.StdinPipe()
		out, outErr := tracer.StdoutPipe()
		require.NoError(t, errors.Join(inErr, outErr, tracer.Start()))
		t.Cleanup(func() { _ = tracer.Wait() }) // The end of the test kills it.
		_, err := fmt.Fscan(out, &errno)
		require.NoError(t, err)
		return true
	})
	if errno != 0 {
		t.Skip("cannot trace a process:", unix.Errno(errno))
	}
	assert.Equal(t, End{Hung, "could not be killed, and was left behind"}, end)
	assert.DirExists(t, "/proc/"+pid)
}
