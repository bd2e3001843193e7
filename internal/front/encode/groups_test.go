package encode

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnInnerGroupDoesNotCopyAllOfALongPath(t *testing.T) {
	var g Groups
	long := strings.Repeat("€", 1<<16)
	require.NoError(t, g.Push(long))
	require.NoError(t, g.Push("inner"))
	assert.Less(t, len(g.Path()), 2*maxOuterPath)
	assert.Regexp(t, "^…€+/inner$", g.Path())
	assert.True(t, utf8.ValidString(g.Path()))
	require.NoError(t, g.Pop())
	assert.Equal(t, long, g.Path())
}
