package cts

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gohal/gohal/hal"
)

// Status is the verdict on a case.
type Status string

// The verdicts.
const (
	// Pass is a case that found nothing wrong.
	Pass Status = "pass"
	// Fail is a case that found a breach, leaked or ran out of time.
	Fail Status = "fail"
	// Skip is a case that needs what the device says it lacks.
	Skip Status = "skip"
)

// Result is the outcome of one case.
type Result struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Missing is what the device lacks for a skipped case: the names of
	// capabilities, with what would provide them, or a second GPU.
	Missing string `json:"missing,omitempty"`
	// Messages holds the failures, and then notes on how the case ran.
	Messages []string      `json:"messages,omitempty"`
	Duration time.Duration `json:"duration_ns"`
}

// Report is the outcome of a run.
type Report struct {
	URI string `json:"uri"`
	// Device describes what URI opened.
	Device string `json:"device"`
	// Virtual is set if that was simulated.
	Virtual bool     `json:"virtual"`
	Seed    uint64   `json:"seed"`
	Results []Result `json:"results"`
}

// Count returns how many cases ended with status.
func (r Report) Count(status Status) (count int) {
	for _, result := range r.Results {
		if result.Status == status {
			count++
		}
	}
	return count
}

// Duration returns the time that all cases took together.
func (r Report) Duration() (total time.Duration) {
	for _, result := range r.Results {
		total += result.Duration
	}
	return total
}

// String sums the report up in a line.
func (r Report) String() string {
	return fmt.Sprintf("%d passed, %d failed, %d skipped", r.Count(Pass), r.Count(Fail), r.Count(Skip))
}

// WriteJSON writes the report as one object, with the counts "passed", "failed"
// and "skipped" beside its fields.
func (r Report) WriteJSON(w io.Writer) error {
	if w == nil {
		return errNilFile
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(struct {
		Passed  int `json:"passed"`
		Failed  int `json:"failed"`
		Skipped int `json:"skipped"`
		Report
	}{r.Count(Pass), r.Count(Fail), r.Count(Skip), r})
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML, which CI systems display.
func (r Report) WriteJUnit(w io.Writer) error {
	if w == nil {
		return errNilFile
	}
	seconds := func(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }
	suite := junitSuite{Name: r.URI, Tests: len(r.Results), Failures: r.Count(Fail), Skipped: r.Count(Skip), Time: seconds(r.Duration())}
	for _, result := range r.Results {
		topic, _, _ := strings.Cut(result.Name, "/")
		entry := junitCase{Class: "cts." + topic, Name: result.Name, Time: seconds(result.Duration)}
		switch text := strings.Join(result.Messages, "\n"); result.Status {
		case Fail:
			headline, _, _ := strings.Cut(text, "\n")
			entry.Failure = &junitMessage{Message: headline, Text: text}
		case Skip:
			entry.Skipped = &junitMessage{Message: "the device lacks " + result.Missing}
		case Pass:
			entry.Output = text
		}
		suite.Cases = append(suite.Cases, entry)
	}
	document, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, document)
	}
	return err
}

var errNilFile = fmt.Errorf("%w: the reader or writer is nil", hal.ErrInvalidArgument)
