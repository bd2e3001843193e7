package release

import (
	"bytes"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/gohal/gohal"
	root   = "../../.."
)

// run runs a program in dir, with more environment, and returns its output.
func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s %s\n%s%s", program, strings.Join(args, " "), out, &stderr)
	return string(out)
}

// The API is that of Linux, where every package is whole.
var linux = []string{"GOOS=linux"}

// publicPackages lists the packages that other modules can import.
func publicPackages(t *testing.T) []string {
	t.Helper()
	packages := strings.Fields(run(t, root, linux, "go", "list", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./..."))
	return slices.DeleteFunc(packages, func(path string) bool {
		return strings.Contains(path, "/internal/") || strings.Contains(path, "/examples/")
	})
}

// newImporter returns an importer of packages and all that they import.
func newImporter(t *testing.T, files *token.FileSet, packages []string) types.Importer {
	t.Helper()
	exports := make(map[string]string)
	args := append([]string{"list", "-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, packages...)
	for line := range strings.Lines(run(t, root, linux, "go", args...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	return importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
}
