package flagfile

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func inFolderWith(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("sub", 0o700))
	for name, text := range files {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func TestRead(t *testing.T) {
	inFolderWith(t, map[string]string{
		"sub/outer": "# a comment\r\n\r\n  // another\n --function = \"main\" \r\n--flagfile=inner\n--input=2xf32=1 2 # kept\n--flagfile=inner\n--bare",
		"inner":     "--output=\n",
		"sub/inner": "--wrong\n",
	})
	flags, err := Read("sub/outer")
	require.NoError(t, err)
	assert.Equal(t, []Flag{
		{"function", "main", "sub/outer:4"},
		{"output", "", "inner:1"},
		{"input", "2xf32=1 2 # kept", "sub/outer:6"},
		{"output", "", "inner:1"},
		{"bare", "", "sub/outer:8"},
	}, flags)
}

func TestBadFiles(t *testing.T) {
	inFolderWith(t, map[string]string{"word": "--a\nb\n", "ping": "--flagfile=pong", "pong": "--flagfile=./ping", "broken": "--flagfile=absent"})
	for path, want := range map[string]string{
		"word":   `word:2: "b" is neither a flag nor a comment`,
		"ping":   "ping:1: pong:1: ./ping includes itself",
		"broken": "broken:1: open absent",
		"sub":    "sub",
	} {
		_, err := Read(path)
		assert.ErrorContains(t, err, want)
	}
}
