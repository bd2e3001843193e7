package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/bench"
	"github.com/gohal/gohal/tools/halctl/internal/blocking"
)

type doctorReport struct {
	Device   string    `json:"device"`
	Usable   bool      `json:"usable"`
	Findings []finding `json:"findings"`
}

type finding struct {
	Severity hal.Severity `json:"severity"`
	Subject  string       `json:"subject"`
	Detail   string       `json:"detail"`
	Remedy   string       `json:"remedy"`
}

const (
	reportAdvice  = "attach the file that 'halctl report' writes to an issue"
	generalRemedy = "see what dmesg says of the GPU, and " + reportAdvice
)

// remedies holds those for the steps of a trial that have a likely cause.
var remedies = map[bench.Step]string{
	bench.StepQueue: "end other programs that use the GPU, and use a runtime and a kernel driver of the same release, " +
		"as the kernel refuses a queue whose sizes they disagree on; otherwise " + generalRemedy,
	bench.StepLoad:     "update halctl and the runtime, which may be older than the GPU; otherwise " + reportAdvice,
	bench.StepAllocate: "end other programs that hold the GPU's memory; otherwise " + generalRemedy,
}

func (t *tool) doctorCommand() *cobra.Command {
	var limit time.Duration
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say why a GPU cannot be used, and how to mend it",
		Long:  "Examine what the device depends on, open it, and run a kernel on it. The exit status is 1 if it cannot be used.",
		Args:  takes(0, 0),
		RunE:  t.action(func(ctx context.Context, _ []string) error { return t.doctor(ctx, limit) }),
	}
	cmd.Flags().DurationVar(&limit, "timeout", 30*time.Second, "the time limit of the checks, and of each device's kernel")
	return cmd
}

func (t *tool) doctor(ctx context.Context, limit time.Duration) error {
	if limit <= 0 {
		return errNoTime
	}
	report := doctorReport{Device: t.uri()}
	add := func(f finding) {
		if report.Findings = append(report.Findings, f); !t.json {
			t.printFinding(f)
		}
	}
	exam, err := within(ctx, limit, func(ctx context.Context) (examination, error) { return examine(ctx, t.uri()) })
	if errors.Is(err, context.DeadlineExceeded) {
		add(finding{hal.SeverityProblem, t.uri(), fmt.Sprintf("examining and opening the device did not end within %v", limit), generalRemedy})
	} else if err != nil {
		return t.explain(err)
	}
	for _, f := range exam.findings {
		add(finding(f))
	}
	var chosen trial
	if report.Findings[len(report.Findings)-1].Severity != hal.SeverityProblem {
		chosen = try(ctx, t.uri(), limit)
		add(chosen.finding)
		report.Usable = chosen.Severity != hal.SeverityProblem
	}
	for _, l := range exam.listings {
		tried := slices.ContainsFunc(chosen.gpus, func(g hal.GPUInfo) bool { return g.Ordinal == l.GPU.Ordinal })
		if l.Problem == nil && !tried && !chosen.stuck {
			add(try(ctx, l.URI, limit).finding)
		}
	}
	verdict := ctx.Err()
	switch {
	case verdict != nil || report.Usable:
	case t.wantsHardware():
		verdict = fmt.Errorf("%s cannot be used. %s", t.uri(), virtualAdvice)
	default:
		verdict = fmt.Errorf("%s cannot be used", t.uri())
	}
	if t.json {
		return cmp.Or(t.printJSON(report), verdict)
	}
	return verdict
}

func (t *tool) printFinding(f finding) {
	fmt.Fprintf(t.stdout, "%-8s %s: %s\n", f.Severity, f.Subject, f.Detail)
	if f.Remedy != "" {
		fmt.Fprintf(t.stdout, "%-8s Remedy: %s\n", "", f.Remedy)
	}
}

type examination struct {
	// The last of the findings says whether the device opens.
	findings []hal.Finding
	// listings holds all of the driver's GPUs, if the URI picks none.
	listings []hal.Listing
}

func examine(ctx context.Context, uri string) (exam examination, err error) {
	if exam.findings, err = device.Diagnose(ctx, uri); err != nil {
		return exam, err
	}
	if parsed, err := driver.ParseURI(uri); err == nil && parsed.Path == "" {
		exam.listings, _ = device.List(ctx, uri) // The findings say why a driver lists nothing.
	}
	return exam, nil
}

// trial is what came of running a kernel on a device.
type trial struct {
	finding
	gpus []hal.GPUInfo
	// stuck says that the driver may still be busy with it, which would hold up other trials.
	stuck bool
}

func try(ctx context.Context, uri string, limit time.Duration) trial {
	var latest atomic.Value
	latest.Store(bench.StepOpen)
	info, err := within(ctx, limit, func(ctx context.Context) (hal.DeviceInfo, error) {
		return bench.Trial(ctx, uri, func(step bench.Step) { latest.Store(step) })
	})
	step, result := latest.Load().(bench.Step), trial{gpus: info.GPUs}
	switch {
	case err == nil:
		result.finding = finding{hal.SeverityOK, uri, "ran a kernel with the right result", ""}
	case errors.Is(err, bench.ErrNoEffect) && info.Virtual:
		result.finding = finding{hal.SeverityNote, uri, "completes kernels without running them", ""}
	case errors.Is(err, hal.ErrUnsupported) && info.Virtual:
		result.finding = finding{hal.SeverityProblem, uri, err.Error(), "choose a virtual GPU that 'halctl devices' lists"}
	case errors.Is(err, context.DeadlineExceeded):
		result.finding, result.stuck = finding{hal.SeverityProblem, uri, fmt.Sprintf("%s did not end within %v", step, limit), generalRemedy}, true
	default:
		result.finding = finding{hal.SeverityProblem, uri, fmt.Sprintf("%s failed: %v", step, err), cmp.Or(remedies[step], generalRemedy)}
	}
	return result
}

// within gives up on work after limit, even if the driver never returns.
func within[T any](ctx context.Context, limit time.Duration, work func(context.Context) (T, error)) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	results := make(chan T, 1)
	err = blocking.Do(ctx, func() error {
		result, err := work(ctx)
		results <- result
		return err
	})
	select {
	case result = <-results:
	default:
	}
	return result, err
}
