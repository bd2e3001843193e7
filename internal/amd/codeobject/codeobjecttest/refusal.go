package codeobjecttest

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

// RequireRefusal requires that err is one of the errors with which a bad file is refused.
func RequireRefusal(tb testing.TB, err error) {
	tb.Helper()
	sentinels := []error{hal.ErrMalformed, hal.ErrUnsupported, hal.ErrOutOfRange, hal.ErrIncompatible}
	require.True(tb, slices.ContainsFunc(sentinels, func(s error) bool { return errors.Is(err, s) }), "unexpected error: %v", err)
}
