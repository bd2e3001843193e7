package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/tools/halctl/internal/watch"
)

// Of these three cases, only the second records a list.
const (
	earlyCase = "semaphore/signal"
	listCase  = "list/replay"
	lateCase  = "load/burst"
	someCases = "^(" + earlyCase + "|" + listCase + "|" + lateCase + ")$"
)

// reportOn reports on a flawed device, and returns what the command printed as JSON, and its file.
func reportOn(t *testing.T, uri, only string, flags ...string) (reportFile, string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "report.md")
	got := halctl(t, append([]string{"-d", uri, "report", "--json", "-o", file, "--run", only}, flags...)...)
	got.fails(t, exitFailure, "Wrote "+file)
	return decode[reportFile](t, got.stdout), string(readFile(t, file))
}

func TestReportOfASoundDevice(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HSA_ENABLE_SDMA", "0")
	t.Setenv("HSA_API_TOKEN", "hush")
	t.Setenv("UNRELATED", "hush")
	name := decode[reportFile](t, halctl(t, "-d", virtual, "report", "--json", "--run", "^(semaphore/signal|alloc)$").ok(t)).Name
	files, err := os.ReadDir(".")
	require.NoError(t, err)
	require.Len(t, files, 1)
	text := string(readFile(t, name))
	for _, want := range []string{
		"cts: 1 passed, 0 failed, 0 skipped, 0 not run\nbench: 1 passed,", currentVersion().String(), "\nkernel  ", "\nHSA_ENABLE_SDMA=0\n",
		"<uuid 1>", "on native (KFD", "ran a kernel", "PASS  semaphore/signal", "\nalloc  ",
	} {
		assert.Contains(t, text, want)
	}
	assert.NotRegexp(t, `hush|UNFINISHED|GPU-[0-9a-f]{16}`, text)
}

func TestReportNamesTheCulpritAndGoesOn(t *testing.T) {
	for flaw, tc := range map[string]struct {
		outcome         watch.Outcome
		limit, evidence string
	}{
		"no-list":      {watch.Failed, "1m", "out of memory"},
		"list-crashes": {watch.Crashed, "1m", "panic: the driver's own thread"},
		"list-hangs":   {watch.Hung, "5s", "shakyDevice.NewCommandBuffer"},
	} {
		for part, items := range map[string][]string{"cts": {earlyCase, listCase, lateCase}, "bench": {"roundtrip", "replay", "alloc"}} {
			t.Run(flaw+"/"+part, func(t *testing.T) {
				t.Parallel()
				report, text := reportOn(t, "shaky://"+flaw, "^("+strings.Join(items, "|")+")$", "--timeout", tc.limit)
				require.Len(t, report.Problems, 1, text)
				assert.Equal(t, problem{part, items[1], tc.outcome, report.Problems[0].Detail}, report.Problems[0])
				assert.Equal(t, []*tally{{Part: part, Passed: 2, Failed: 1}}, report.Totals)
				assert.Contains(t, text, "\n"+part+" "+items[1]+": "+string(tc.outcome))
				assert.Contains(t, text, tc.evidence)
			})
		}
	}
}

func TestReportGivesUpOnADeadDevice(t *testing.T) {
	const only = "^(list/(one-shot|replay|rebind|fixed-and-bound)|alloc)$"
	report, text := reportOn(t, "shaky://no-queue", only)
	assert.Equal(t, []*tally{{Part: "cts", Failed: 3, NotRun: 1}, {Part: "bench", NotRun: 1}}, report.Totals)
	assert.Contains(t, text, "making a queue failed")

	report, text = reportOn(t, "locked", only)
	assert.Equal(t, []*tally{{Part: "cts", NotRun: 4}, {Part: "bench", NotRun: 1}}, report.Totals)
	assert.Contains(t, text, "permission denied")
}

func TestReportGoesOnWhileTheDoctorIsContent(t *testing.T) {
	report, _ := reportOn(t, "shaky://list-crashes", "^(list/(one-shot|replay|rebind|fixed-and-bound)|"+lateCase+")$")
	assert.Equal(t, []*tally{{Part: "cts", Passed: 1, Failed: 4}}, report.Totals)
}

func TestReportKeepsWhatItHasWhenInterrupted(t *testing.T) {
	file := filepath.Join(t.TempDir(), "report.md")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	status := make(chan int)
	go func() {
		status <- execute(ctx, []string{"-d", "shaky://list-hangs", "report", "-o", file, "--run", someCases}, io.Discard, io.Discard)
	}()
	// This much would be left if the machine froze.
	assert.Eventually(t, func() bool {
		text, _ := os.ReadFile(file)
		return strings.Contains(string(text), "stopped during cts "+listCase)
	}, time.Minute, 10*time.Millisecond)
	interrupt()
	assert.Equal(t, exitFailure, <-status)
	text := string(readFile(t, file))
	assert.Contains(t, text, "cts: 1 passed, 0 failed, 0 skipped, 2 not run\ncts "+listCase+": interrupted\n")
	assert.Contains(t, text, "PASS  "+earlyCase)
	assert.NotContains(t, text, "UNFINISHED")
}

func TestReportIsFitToPublish(t *testing.T) {
	host, err := os.Hostname()
	require.NoError(t, err)
	t.Setenv("HOME", "/srv/people/x7")
	t.Setenv("USER", "signal")
	t.Setenv("LD_LIBRARY_PATH", "/srv/people/x7/lib")
	t.Setenv(lastWords, "\x1b[31msignal@"+host+"\x1b[0m\x1b]0;title\a\r\n```\n````\n# escaped")
	_, text := reportOn(t, "shaky://list-crashes", someCases)
	assert.Contains(t, text, "LD_LIBRARY_PATH=<home>/lib")
	assert.Regexp(t, "\n<user>@<(host|user)>", text)
	assert.Contains(t, text, "PASS  semaphore/signal", "a case's name tells nothing of the user")
	assert.NotRegexp(t, "[\x00-\x08\x0b-\x1f]", text)

	// By CommonMark, only a fence that is at least as long closes one.
	var outside []string
	fence, marks := "", regexp.MustCompile("^ {0,3}(`{3,})")
	for line := range strings.Lines(text) {
		switch match := marks.FindStringSubmatch(line); {
		case match != nil && fence == "":
			fence = match[1]
		case match != nil && len(match[1]) >= len(fence):
			fence = ""
		case fence == "":
			outside = append(outside, line)
		}
	}
	outside = slices.DeleteFunc(outside, func(line string) bool { return line == "\n" })
	assert.Equal(t, []string{"# halctl report\n", "## machine\n", "## devices\n", "## doctor\n", "## cts\n"}, outside)
}

func TestReportChecksItsFileFirst(t *testing.T) {
	got := halctl(t, "-d", "local", "report", "-o", filepath.Join(t.TempDir(), "missing", "report.md"))
	got.fails(t, exitFailure, "cannot write")
	assert.NotContains(t, got.stderr, "doctor")
}
