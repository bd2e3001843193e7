package kernelarg

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/tools/halctl/internal/compare"
)

func TestEveryTypeOfMLDtypesGoesInAndOut(t *testing.T) {
	dir := t.TempDir()
	oracle := func(verb string) []string {
		var stderr bytes.Buffer
		cmd := testenv.NumPy(t, "testdata/ml_dtypes_oracle.py", verb, dir)
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		require.NoError(t, err, "%s", &stderr)
		return strings.Fields(string(out))
	}
	load := func(text string) *Arg {
		a := parse(t, text)
		_, err := a.Load(1 << 20)
		require.NoError(t, err, text)
		return a
	}
	names := oracle("write")
	require.Len(t, names, 14)
	for _, name := range names {
		stem := filepath.Join(dir, name)
		a := load("inout:" + name + "=@" + stem + ".npy:expect:" + stem + ".wide.npy")
		assert.Equal(t, a.Array, load("in:"+name+"=@"+stem+".view.npy").Array, name)
		result, err := a.Compare(compare.Tolerance{})
		require.NoError(t, err)
		assert.Zero(t, result.LargestError, name)

		if name == "float8_e5m2" {
			assert.Equal(t, a.Array, load("in:"+stem+".npy").Array)
		} else {
			_, err := parse(t, "in:"+stem+".npy").Load(1 << 20)
			assert.ErrorContains(t, err, "=@"+stem+".npy")
		}

		var saved, printed bytes.Buffer
		a.Target = ".npy"
		require.NoError(t, a.Save(&saved))
		require.NoError(t, a.Print(&printed))
		require.NoError(t, os.WriteFile(stem+".out.npy", saved.Bytes(), 0o600))
		require.NoError(t, os.WriteFile(stem+".txt", printed.Bytes(), 0o600))
	}
	assert.Equal(t, names, oracle("check"))
}
