package cts

import "slices"

// allCases returns the suite, with what later topics rely on first.
func allCases() []testCase {
	return slices.Concat(
		transferCases,
	)
}
