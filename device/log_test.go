package device_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

func loggedTopics(t *testing.T, level slog.Level) []string {
	t.Helper()
	var log bytes.Buffer
	dev, err := device.Open(t.Context(), "local", device.WithLogger(slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: level}))))
	require.NoError(t, err)
	_, err = device.Upload(t.Context(), dev, []int32{1})
	require.NoError(t, err)
	require.NoError(t, dev.Close())
	topics := make(map[string]bool)
	for line := range bytes.Lines(log.Bytes()) {
		var record struct{ Topic string }
		require.NoError(t, json.Unmarshal(line, &record))
		topics[record.Topic] = true
	}
	return slices.Sorted(maps.Keys(topics))
}

func TestTheVariableChoosesTopics(t *testing.T) {
	all := []string{"api", "copy", "mem", "sync"}
	for value, want := range map[string][]string{"": all, "all": all, "1": all, "0": nil, "Off": nil, "mem": {"mem"}, "API , copy,": {"api", "copy"}} {
		t.Setenv("GOHAL_DEBUG", value)
		assert.Equal(t, want, loggedTopics(t, slog.LevelDebug), value)
		assert.Empty(t, loggedTopics(t, slog.LevelInfo), value)
	}
}

func TestAnUnknownTopicIsNamed(t *testing.T) {
	t.Setenv("GOHAL_DEBUG", "api,memory")
	_, err := device.Open(t.Context(), "local")
	require.ErrorIs(t, err, hal.ErrInvalidArgument)
	assert.ErrorContains(t, err, `GOHAL_DEBUG names the topic "memory"`)
}
