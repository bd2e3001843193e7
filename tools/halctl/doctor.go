package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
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

func (t *tool) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Say why a GPU cannot be used, and how to mend it",
		Long:  "Examine what the device depends on, and try to open it. The exit status is 1 if it cannot be used.",
		Args:  takes(0, 0),
		RunE:  t.action(func(ctx context.Context, _ []string) error { return t.doctor(ctx) }),
	}
}

func (t *tool) doctor(ctx context.Context) error {
	findings, err := device.Diagnose(ctx, t.uri())
	if err != nil {
		return t.explain(err)
	}
	report := doctorReport{Device: t.uri(), Usable: findings[len(findings)-1].Severity != hal.SeverityProblem}
	for _, f := range findings {
		report.Findings = append(report.Findings, finding{f.Severity, f.Subject, f.Detail, f.Remedy})
	}
	var verdict error
	switch {
	case !report.Usable && t.wantsHardware():
		verdict = fmt.Errorf("%s cannot be used. %s", t.uri(), virtualAdvice)
	case !report.Usable:
		verdict = fmt.Errorf("%s cannot be used", t.uri())
	}
	if t.json {
		return cmp.Or(t.printJSON(report), verdict)
	}
	for _, f := range report.Findings {
		fmt.Fprintf(t.stdout, "%-8s %s: %s\n", f.Severity, f.Subject, f.Detail)
		if f.Remedy != "" {
			fmt.Fprintf(t.stdout, "%-8s Remedy: %s\n", "", f.Remedy)
		}
	}
	return verdict
}
