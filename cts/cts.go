// Package cts is gohal's conformance suite: it says whether a driver keeps the
// contract. A driver, inside this module or not, passes it with one call:
//
//	func TestConformance(t *testing.T) {
//		cts.Run(t, cts.Config{URI: "mine", Driver: mine.New()})
//	}
//
// [Check] runs the same cases without go test, and returns a [Report].
//
// Each case opens the device anew, uses only the public API, and fails if it
// leaves anything open or allocated. A case is skipped only for a capability
// that the device says it lacks, or for want of a second GPU or of a format, Go's or
// IREE's. None relies on timing, and none makes a sound device fault.
package cts

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
)

// DefaultTimeout is the time limit of a case, unless [Config.Timeout] sets one.
const DefaultTimeout = time.Minute

// Config says what to test, and how. Only URI is needed.
type Config struct {
	// URI names the device.
	URI string
	// Driver, if set, opens URI in place of the registered driver of that name.
	Driver hal.Driver
	// Kernels returns [KernelSource], compiled for the device. The default is
	// [BuiltinKernels].
	Kernels func(*device.Device) (executable.Source, error)
	// Peer returns an unstarted command, which ends with ctx, for a process that
	// calls [ServePeer] on the same device with its standard input and output.
	// Without it, the cases for [hal.CapIPC] stay within this process.
	Peer func(ctx context.Context) *exec.Cmd

	// Filter, if set, selects the cases whose names it matches.
	Filter *regexp.Regexp
	// Timeout is the time limit of each case. One that cannot be stopped then
	// is left behind, and the run goes on.
	Timeout time.Duration
	// Seed varies the random cases. Equal seeds give equal operations.
	Seed uint64
	// Progress, if set, is called after each case, the done-th of total.
	Progress func(result Result, done, total int)
}

// Cases returns the names of the cases that cfg selects, in the order in which
// they run. A name is a topic and more words, joined by slashes. It needs no device.
func Cases(cfg Config) []string {
	var names []string
	for _, tc := range cfg.selected() {
		names = append(names, tc.name)
	}
	return names
}

// Check runs the cases that cfg selects, one at a time. A failed case is no
// error: see [Report.Count]. The error is for a filter that selects nothing, a
// device that does not open, or a ctx that is done, which leaves a report of the
// cases so far.
func Check(ctx context.Context, cfg Config) (Report, error) {
	cases, report, err := cfg.prepare(ctx)
	if err != nil {
		return report, err
	}
	for i, tc := range cases {
		result := cfg.run(ctx, tc)
		if err := ctx.Err(); err != nil {
			return report, err
		}
		report.Results = append(report.Results, result)
		cfg.progress(result, i+1, len(cases))
	}
	return report, nil
}

// Run runs the cases that cfg selects as subtests of t.
func Run(t *testing.T, cfg Config) {
	t.Helper()
	cases, _, err := cfg.prepare(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for i, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			result := cfg.run(t.Context(), tc)
			cfg.progress(result, i+1, len(cases))
			switch messages := strings.Join(result.Messages, "\n"); {
			case result.Status == Fail:
				t.Error(messages)
			case result.Status == Skip:
				t.Skip("the device lacks " + result.Missing)
			case messages != "":
				t.Log(messages)
			}
		})
	}
}

func (cfg *Config) progress(result Result, done, total int) {
	if cfg.Progress != nil {
		cfg.Progress(result, done, total)
	}
}

func (cfg *Config) selected() []testCase {
	return slices.DeleteFunc(allCases(), func(tc testCase) bool { return cfg.Filter != nil && !cfg.Filter.MatchString(tc.name) })
}

// prepare finds what would fail every case alike, so that it is said once.
func (cfg *Config) prepare(ctx context.Context) ([]testCase, Report, error) {
	cases, report := cfg.selected(), Report{URI: cfg.URI, Seed: cfg.Seed, Results: []Result{}}
	switch {
	case cfg.Timeout < 0:
		return nil, report, fmt.Errorf("%w: a time limit of %v", hal.ErrInvalidArgument, cfg.Timeout)
	case len(cases) == 0:
		return nil, report, fmt.Errorf("%w: no case's name matches %q", hal.ErrNotFound, cfg.Filter)
	}
	d, err := cfg.open(ctx)
	if err != nil {
		return nil, report, err
	}
	report.Device, report.Virtual = d.String(), d.Info().Virtual
	return cases, report, d.Close()
}

func (cfg *Config) open(ctx context.Context, options ...device.Option) (*device.Device, error) {
	if cfg.Driver == nil {
		return device.Open(ctx, cfg.URI, options...)
	}
	uri, err := driver.ParseURI(cfg.URI)
	if err != nil {
		return nil, err
	}
	return device.OpenDriver(ctx, cfg.Driver, uri, options...)
}
