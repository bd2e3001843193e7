package release

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	funcLine   = regexp.MustCompile(`^(\S+): func (\w+)(?:\[(.*?)\])?\(`)
	methodLine = regexp.MustCompile(`^(\S+): method \((\*?\w+)\) (\w+)\(`)
)

// panicsByDesign names the functions whose comments say that they panic, or that end a test.
var panicsByDesign = []string{"driver.Register", "local.Slice", "local.Value", "local.Shared", "cts.Run", "devicetest.Open"}

// It builds testdata/sweep with a list of all that the listing has, since reflection cannot find functions.
func TestNothingInTheAPIPanics(t *testing.T) {
	listing, err := os.ReadFile(filepath.Join(root, "api", "api.txt"))
	require.NoError(t, err)
	var imports []string
	var entries strings.Builder
	for line := range strings.Lines(string(listing)) {
		folder, expression := callable(line)
		if expression == "" || slices.Contains(panicsByDesign, strings.Split(expression, "[")[0]) {
			continue
		}
		imports = append(imports, fmt.Sprintf("%q\n", "github.com/gohal/gohal/"+folder))
		fmt.Fprintf(&entries, "{%q, reflect.ValueOf(%s)},\n", expression, expression)
	}
	slices.Sort(imports)
	source := fmt.Sprintf("package main\nimport (\n\"reflect\"\n%s)\nvar api = []entry{\n%s}\n", strings.Join(slices.Compact(imports), ""), &entries)

	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/sweep")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "api.go"), []byte(source), 0o644))
	sweep := exec.CommandContext(t.Context(), "go", "run", filepath.Join(dir, "main.go"), filepath.Join(dir, "api.go"))
	sweep.Dir = root
	out, err := sweep.CombinedOutput()
	require.NoError(t, err, "%s", out)
	t.Logf("%s", out)
}

// callable returns the package's folder and the Go expression for a line of the listing, if that is a function or a method.
func callable(line string) (folder, expression string) {
	if m := methodLine.FindStringSubmatch(line); m != nil {
		name, star := strings.CutPrefix(m[2], "*")
		if star {
			return m[1], fmt.Sprintf("(*%s.%s).%s", path.Base(m[1]), name, m[3])
		}
		return m[1], fmt.Sprintf("%s.%s.%s", path.Base(m[1]), name, m[3])
	}
	m := funcLine.FindStringSubmatch(line)
	if m == nil {
		return "", ""
	}
	expression = path.Base(m[1]) + "." + m[2]
	switch constraints := m[3]; {
	case strings.Contains(constraints, "Float16"):
		expression += "[buffer.Float16]"
	case strings.Contains(constraints, ","):
		expression += "[hal.Reserver, hal.Device]"
	case constraints != "":
		expression += "[float32]"
	}
	return m[1], expression
}
