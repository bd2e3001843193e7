package hostcall

import (
	"regexp"
	"strconv"
	"sync"

	"github.com/gohal/gohal/hal"
)

// A failed assertion is a printf to standard error, and then a trap. HIP's has this format.
const hipAssertion = "%s:%u: %s: Device-side assertion `%s' failed.\n"

// tritonAssertion matches Triton's, whose whole text is the format, even if it has a percent sign.
var tritonAssertion = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^device assertion failed: '(.*)', in (\S*) at (.*):(\d{1,9})\n$`)
})

// parseAssertion returns the assertion that a printf reports, or nil if it is none.
func parseAssertion(format []byte, args words) *hal.Assertion {
	if string(format) == hipAssertion {
		file, _ := args.text()
		line, _ := args.integer()
		function, _ := args.text()
		text, _ := args.text()
		return &hal.Assertion{Text: string(text), File: string(file), Line: int(uint32(line)), Function: string(function)}
	}
	parts := tritonAssertion().FindStringSubmatch(string(format))
	if parts == nil {
		return nil
	}
	line, _ := strconv.Atoi(parts[4])
	return &hal.Assertion{Text: parts[1], File: parts[3], Line: line, Function: parts[2]}
}
