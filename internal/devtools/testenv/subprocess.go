package testenv

import (
	"bytes"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

// subprocessVar names, in a subprocess, the test that it was started for.
const subprocessVar = "GOHAL_TEST_SUBPROCESS"

// InSubprocess gives a test a process of its own, with env's KEY=VALUE pairs
// added to the environment. ROCr, for one, can be set up only once in a process.
//
//	if !testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+rocr.Library) {
//		return
//	}
//
// It runs the test again in a new process, where it returns true. In the first
// process it passes on the failure or skip, and returns false. So the code
// before the call runs in both, and the test's name must not vary between runs.
func InSubprocess(t *testing.T, env ...string) bool {
	t.Helper()
	if strings.HasPrefix(os.Getenv(subprocessVar)+"/", t.Name()+"/") {
		return true
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	// By default the race detector sleeps for a second at exit.
	own := []string{subprocessVar + "=" + t.Name(), "GORACE=atexit_sleep_ms=0 " + os.Getenv("GORACE")}
	cmd := Command(t, append(own, env...), self, subprocessArgs(t)...)
	cmd.WaitDelay = time.Second

	out, err := cmd.CombinedOutput()
	ended := func(verdict string) bool { return bytes.Contains(out, []byte("--- "+verdict+": "+t.Name()+" (")) }
	// The margin keeps tools that read test output from taking the lines for this process's.
	log := "| " + strings.ReplaceAll(strings.TrimSpace(string(out)), "\n", "\n| ")
	switch {
	case err != nil:
		t.Fatalf("subprocess: %v\n%s", err, log)
	case ended("SKIP"):
		t.Skipf("subprocess skipped:\n%s", log)
	case !ended("PASS"):
		t.Fatalf("subprocess did not finish the test:\n%s", log)
	}
	t.Logf("subprocess:\n%s", log)
	return false
}

func subprocessArgs(t *testing.T) []string {
	t.Helper()
	args := []string{"-test.v", "-test.run=" + runPattern(t.Name(), flag.Lookup("test.run").Value.String())}
	// Counters left in test.gocoverdir become part of this process's coverage.
	for _, name := range []string{"test.short", "test.skip", "test.gocoverdir"} {
		args = append(args, "-"+name+"="+flag.Lookup(name).Value.String())
	}
	if deadline, ok := t.Deadline(); ok {
		// The subprocess times out first, so that its stacks are the ones shown.
		args = append(args, "-test.timeout="+max(time.Until(deadline)*9/10, time.Millisecond).String())
	}
	return args
}

// runPattern returns the -test.run pattern for the named test alone. It keeps
// what the user's pattern says of subtests, unless that has alternatives.
func runPattern(name, user string) string {
	levels := strings.Split(name, "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	if asked := strings.Split(user, "/"); len(asked) > len(levels) && !strings.ContainsAny(user, "|([") {
		levels = append(levels, asked[len(levels):]...)
	}
	return strings.Join(levels, "/")
}
