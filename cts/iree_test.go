package cts_test

import (
	"bytes"
	"encoding/csv"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/cts"
)

func TestEveryIREETestIsAccountedFor(t *testing.T) {
	text, err := os.ReadFile("iree.tsv")
	require.NoError(t, err)
	table := csv.NewReader(bytes.NewReader(text))
	table.Comma, table.Comment, table.FieldsPerRecord = '\t', '#', -1
	rows, err := table.ReadAll()
	require.NoError(t, err)

	cases, tests := cts.Cases(cts.Config{}), make(map[string]bool)
	for _, row := range rows {
		require.GreaterOrEqual(t, len(row), 2, "%s has no case", row[0])
		assert.Regexp(t, `^\w+Test\.\w+$`, row[0])
		tests[row[0]] = true
		if row[1] == "-" {
			assert.Len(t, row, 3, "%s needs the reason why it does not apply", row[0])
		} else {
			assert.True(t, slices.Contains(cases, row[1]), "%s is mapped to %s, which is no case", row[0], row[1])
		}
	}
	assert.Len(t, rows, 207)
	assert.Len(t, tests, 207, "distinct tests")
}
