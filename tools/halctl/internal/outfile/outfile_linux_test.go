package outfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writes(text string, result error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, result)
	}
}

// folder returns the text of each file in the working folder.
func folder(t *testing.T) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	files := make(map[string]string)
	for _, e := range entries {
		data, err := os.ReadFile(e.Name())
		require.NoError(t, err)
		files[e.Name()] = string(data)
	}
	return files
}

func TestCommitFollowsLinksAndKeepsPermissions(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("old", []byte("before"), 0o600))
	require.NoError(t, os.Symlink("old", "link"))
	var set Set
	for _, name := range []string{"link", "new", os.DevNull, os.DevNull} {
		require.NoError(t, set.Add(name, writes("after", nil)))
	}
	assert.Equal(t, map[string]string{"old": "before", "link": "before"}, folder(t))
	require.NoError(t, set.Commit(t.Context()))
	assert.Equal(t, map[string]string{"old": "after", "link": "after", "new": "after"}, folder(t))
	info, err := os.Stat("old")
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestOneFailureReplacesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("old", []byte("before"), 0o600))
	var set Set
	require.NoError(t, set.Add("old", writes("after", nil)))
	require.NoError(t, set.Add("new", writes("half", io.ErrShortWrite)))
	require.ErrorIs(t, set.Commit(t.Context()), io.ErrShortWrite)
	assert.Equal(t, map[string]string{"old": "before"}, folder(t))
}

func TestAddRefusesWhatCannotBeWritten(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("kept", nil, 0o400))
	require.NoError(t, os.Symlink("gone", "link"))
	var set Set
	require.NoError(t, set.Add("a", nil))
	for name, want := range map[string]string{
		"./a": "same file", ".": "folder", "new/": "folder", "no/b": "no such file", "kept": "read-only",
		"link": "a link to gone", "-": "/dev/stdout",
	} {
		err := set.Add(name, nil)
		assert.ErrorContains(t, err, "cannot write "+name)
		assert.ErrorContains(t, err, want)
	}
}

func TestRedirectedOutputIsNotReplaced(t *testing.T) {
	t.Chdir(t.TempDir())
	log, err := os.Create("log")
	require.NoError(t, err)
	require.NoError(t, writes("before ", nil)(log))
	stderr := os.Stderr
	os.Stderr = log
	defer func() { os.Stderr = stderr }()
	var set Set
	require.NoError(t, set.Add("log", writes("after", nil)))
	require.NoError(t, errors.Join(set.Commit(t.Context()), log.Close()))
	assert.Equal(t, map[string]string{"log": "before after"}, folder(t))
}

func TestACheckpointLeavesDevicesForTheEnd(t *testing.T) {
	t.Chdir(t.TempDir())
	var set Set
	text, deviceWrites := "early", 0
	require.NoError(t, set.Add("file", func(w io.Writer) error { return writes(text, nil)(w) }))
	require.NoError(t, set.Add(os.DevNull, func(io.Writer) error { deviceWrites++; return nil }))
	require.NoError(t, set.Checkpoint())
	assert.Equal(t, map[string]string{"file": "early"}, folder(t))
	text = "late"
	require.NoError(t, set.Commit(t.Context()))
	assert.Equal(t, map[string]string{"file": "late"}, folder(t))
	assert.Equal(t, 1, deviceWrites)
}
