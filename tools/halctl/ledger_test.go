package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/bench"
)

func TestLedgerCountsTheChosenJobs(t *testing.T) {
	args := []string{"-d", virtual, "ledger", "--run", "chain|replay", "--length", "7", "--runs", "2"}
	assert.Regexp(t, `^COUNT +CHAIN +REPLAY\ndispatch_packets +7 +7\n`, halctl(t, args...).ok(t))

	report := decode[ledgerReport](t, halctl(t, append(args, "--json")...).ok(t))
	require.Len(t, report.Jobs, 2)
	require.Len(t, report.Jobs[1].Runs, 2)
	assert.EqualValues(t, 7, report.Jobs[1].Runs[1].DispatchPackets)
}

func TestLedgerRefuses(t *testing.T) {
	for flag, says := range map[string]string{"--run=x": "none of chain, ", "--length=0": "--length", "--runs=0": "--runs", "--size=6": "multiple of 4"} {
		halctl(t, "-d", virtual, "ledger", flag).fails(t, exitUsage, says)
	}
	halctl(t, "-d", "local", "ledger").fails(t, exitFailure, "ledger on local")
	runModule(t, "results", "--function=primes", "--ledger").fails(t, exitFailure, "ledger on local")
}

func TestCountsArePrintedAsRangesAndOnlyIfTaken(t *testing.T) {
	var out strings.Builder
	require.NoError(t, printCounts(&out, bench.Counts{Name: "chain", Runs: []hal.Ledger{{BusReads: 4}, {BusReads: 2}, {BusReads: 3}}}))
	assert.Regexp(t, `^COUNT +CHAIN\nbus_reads +2 to 4\nThe other counts need a virtual GPU`, out.String())
}

func TestTheLedgerFlagCountsTheWorkAlone(t *testing.T) {
	type counted struct{ Ledger hal.Ledger }
	product := []string{"-d", virtual, "run", kernels, "matmul", "--groups=1,1", "in:f32=2", "in:f32=3", "out:1xf32", "u32:1", "u32:1", "u32:1"}
	assert.NotContains(t, halctl(t, append(product, "--json")...).ok(t), "ledger")
	assert.Regexp(t, `\ndispatch_packets +1\n`, halctl(t, append(product, "--ledger")...).stderr)
	assert.EqualValues(t, 1, decode[counted](t, halctl(t, append(product, "--ledger", "--json")...).ok(t)).Ledger.DispatchPackets)

	call := []string{"-d", virtual, "run-module", module("scale"), "--input=f32=2", "--input=2x3xf32=1", "--ledger", "--json", "--benchmark", "--time=0"}
	assert.EqualValues(t, 1, decode[counted](t, halctl(t, call...).ok(t)).Ledger.DispatchPackets)

	rows := []string{"-d", virtual + "?exec=off", "bench", "--run=^(dispatch|roundtrip|startup)$", "--time=0", "--ledger"}
	assert.Regexp(t, `COUNT +DISPATCH +ROUNDTRIP\ndispatch_packets +1000 +100\n`, halctl(t, rows...).stderr)
	assert.EqualValues(t, 1000, decode[struct{ Results []counted }](t, halctl(t, append(rows, "--json")...).ok(t)).Results[0].Ledger.DispatchPackets)
}
