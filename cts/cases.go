package cts

import "slices"

// allCases returns the suite, with what later topics rely on first.
func allCases() []testCase {
	return slices.Concat(
		deviceCases,
		semaphoreCases,
		memoryCases,
		transferCases,
		stagingCases,
		executableCases,
		dispatchCases,
		queueCases,
		hostCallCases,
		printfCases,
		streamCases,
		tensorCases,
		listCases,
		cooperativeCases,
		allocaCases,
		exportCases,
		importCases,
		shareCases,
		dlpackCases,
		virtualCases,
		pageCases,
		multiGPUCases,
		uncachedCases,
		profileCases,
		timestampCases,
		isolationCases,
		programCases,
		invalidCases,
		lifetimeCases,
		loadCases,
		randomCases,
	)
}
