package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/gohal/gohal/tools/halctl/internal/redact"
	"github.com/gohal/gohal/tools/halctl/internal/watch"
)

// reportFile is what halctl report has found so far.
type reportFile struct {
	Name     string    `json:"file"`
	Totals   []*tally  `json:"totals"`
	Problems []problem `json:"problems"`

	// running names the work under way, and is empty at the end.
	running  string
	sections []*section
	redactor *redact.Redactor
}

type tally struct {
	Part    string `json:"part"`
	Passed  int    `json:"passed"`
	Failed  int    `json:"failed"`
	Skipped int    `json:"skipped"`
	NotRun  int    `json:"not_run"`
}

// problem is a part of the report, or the case or row of that name, that did not pass.
type problem struct {
	Part    string        `json:"part"`
	Name    string        `json:"name"`
	Outcome watch.Outcome `json:"outcome"`
	Detail  string        `json:"detail"`
}

func (p problem) String() string {
	text := fmt.Sprintf("%s: %s", strings.TrimSpace(p.Part+" "+p.Name), p.Outcome)
	if p.Detail != "" {
		text += " (" + p.Detail + ")"
	}
	return text
}

// section holds text from elsewhere. It is redacted as it comes, so a write must be of whole lines.
type section struct {
	title    string
	text     strings.Builder
	redactor *redact.Redactor
}

func (s *section) Write(lines []byte) (int, error) {
	s.text.WriteString(s.redactor.String(string(lines)))
	return len(lines), nil
}

func (f *reportFile) section(title string) io.Writer {
	s := &section{title: title, redactor: f.redactor}
	f.sections = append(f.sections, s)
	return s
}

func (f *reportFile) summary() string {
	var text strings.Builder
	if f.running != "" {
		fmt.Fprintf(&text, "UNFINISHED: halctl or the machine stopped during %s, or just after\n", f.running)
	}
	for _, t := range f.Totals {
		fmt.Fprintf(&text, "%s: %d passed, %d failed, %d skipped, %d not run\n", t.Part, t.Passed, t.Failed, t.Skipped, t.NotRun)
	}
	for _, p := range f.Problems {
		fmt.Fprintln(&text, p)
	}
	return text.String()
}

// write writes the file as Markdown.
func (f *reportFile) write(w io.Writer) error {
	parts := []string{"# halctl report\n", fenced(f.summary())}
	for _, s := range f.sections {
		parts = append(parts, "## "+s.title+"\n", fenced(s.text.String()))
	}
	_, err := io.WriteString(w, strings.Join(parts, "\n"))
	return err
}

// fenced puts lines in a fence that none of them can close.
func fenced(lines string) string {
	fence := "```"
	for strings.Contains(lines, fence) {
		fence += "`"
	}
	return fence + "text\n" + lines + fence + "\n"
}

var (
	relevantVariable = regexp.MustCompile(`^((GOHAL|HSA|HSAKMT|ROCR|ROCM|ROCP|HIP|CUDA)_\w+|GPU_DEVICE_ORDINAL|NVIDIA_VISIBLE_DEVICES|LD_LIBRARY_PATH|LD_PRELOAD|GODEBUG)=`)
	secretVariable   = regexp.MustCompile(`^\w*(KEY|TOKEN|SECRET|PASS)`)
	distributionName = regexp.MustCompile(`(?m)^PRETTY_NAME="?([^"\n]*)`)
)

// describeMachine prints versions and variables. The doctor gives the version of the runtime that it loads.
func describeMachine(w io.Writer, uri string) {
	read := func(path string) string {
		text, _ := os.ReadFile(path) // A system has only some of these files.
		return strings.TrimSpace(string(text))
	}
	var distribution string
	if match := distributionName.FindStringSubmatch(read("/etc/os-release")); match != nil {
		distribution = match[1]
	}
	for _, fact := range [][2]string{
		{"device", uri},
		{"halctl", currentVersion().String()},
		{"CPUs", fmt.Sprint(runtime.NumCPU())},
		{"kernel", read("/proc/sys/kernel/osrelease")},
		{"distribution", distribution},
		{"amdgpu module", read("/sys/module/amdgpu/version")},
		{"nvidia module", read("/sys/module/nvidia/version")},
		{"ROCm", read(filepath.Join(cmp.Or(os.Getenv("ROCM_PATH"), "/opt/rocm"), ".info", "version"))},
	} {
		if fact[1] != "" {
			fmt.Fprintf(w, "%-14s %s\n", fact[0], fact[1])
		}
	}
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		if relevantVariable.MatchString(variable) && !secretVariable.MatchString(variable) {
			fmt.Fprintln(w, variable)
		}
	}
}
