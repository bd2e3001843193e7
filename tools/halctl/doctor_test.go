package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

func TestDoctorRunsAKernel(t *testing.T) {
	for uri, want := range map[string]string{
		"local":               "ok       local: ran a kernel with the right result",
		virtual + "?gpus=2":   "ran a kernel with the right result",
		virtual + "?exec=off": "completes kernels without running them",
	} {
		t.Run(uri, func(t *testing.T) { assert.Contains(t, halctl(t, "doctor", "-d", uri).ok(t), want) })
	}
}

func TestDoctorNamesTheStepThatGoesWrong(t *testing.T) {
	for flaw, want := range map[string]string{
		"no-queue":    "making a queue failed: ",
		"no-kernels":  "checking the kernel's result failed: the kernel completed and wrote nothing",
		"wrong-fill":  "checking the kernel's result failed: wrong result: the word that it wrote is 8, and should be 42",
		"queue-hangs": "making a queue did not end within 2s",
		"open-hangs":  "opening the device did not end within 2s",
	} {
		t.Run(flaw, func(t *testing.T) {
			t.Parallel()
			limit := "1m"
			if strings.HasSuffix(flaw, "hangs") {
				limit = "2s"
			}
			got := halctl(t, "doctor", "-d", "shaky://"+flaw, "--json", "--timeout", limit)
			got.fails(t, exitFailure, "cannot be used")
			report := decode[doctorReport](t, got.stdout)
			assert.False(t, report.Usable)
			last := report.Findings[len(report.Findings)-1]
			assert.Equal(t, hal.SeverityProblem, last.Severity)
			assert.Contains(t, last.Detail, want)
			assert.NotEmpty(t, last.Remedy)
		})
	}
}

func TestDoctorSaysThatAVirtualChipCannotExecute(t *testing.T) {
	got := halctl(t, "doctor", "-d", virtualDriver+"://gfx908")
	got.fails(t, exitFailure, "cannot be used")
	assert.Contains(t, got.stdout, "unsupported: the virtual GPU cannot execute gfx908 code")
	assert.Contains(t, got.stdout, "Remedy: choose a virtual GPU")
}

func TestDoctorTriesTheDriversOtherGPUs(t *testing.T) {
	report := decode[doctorReport](t, halctl(t, "doctor", "-d", "shaky", "--json").ok(t))
	assert.True(t, report.Usable, "the first GPU is the device")
	require.Len(t, report.Findings, 3)
	assert.Equal(t, "shaky://no-queue", report.Findings[2].Subject)
	assert.Equal(t, hal.SeverityProblem, report.Findings[2].Severity)

	assert.NotContains(t, halctl(t, "doctor", "-d", "shaky://sound").ok(t), "no-queue")
}
