package release

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pages returns the text of each page of the manual, by path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	texts := make(map[string]string)
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*/*.md"} {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			texts[path] = string(text)
		}
	}
	return texts
}

// given is what a fragment may use without declaring it.
const given = `package page

var (
	ctx            context.Context
	err            error
	t              *testing.T
	dev            *device.Device
	stream, s      *device.Stream
	prefix         *device.Reservation
	queue          *device.Queue
	exe            *executable.Executable
	kernel         *executable.Function
	grid           command.Grid
	x, y, buf, out *buffer.Buffer
	tensor         *buffer.Tensor
	p              *program.Program
	xs, ys         []float32
	image          []byte
	file           *os.File
	n              int
)
`

var standardPackages = []string{"context", "encoding/binary", "encoding/json", "errors", "fmt", "log", "log/slog", "os", "testing", "time"}

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

func TestCodeInTheManualCompiles(t *testing.T) {
	files, packages := token.NewFileSet(), append(publicPackages(t), standardPackages...)
	imports := newImporter(t, files, packages)
	var header strings.Builder
	for _, path := range packages {
		fmt.Fprintf(&header, "import %q;", path)
	}
	blocks := 0
	for path, text := range pages(t) {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			blocks++
			assert.Empty(t, typeErrors(files, imports, header.String(), block[1]), "%s:\n%s", path, block[1])
		}
	}
	require.NotZero(t, blocks)
	assert.NotEmpty(t, typeErrors(files, imports, header.String(), "dev.Explode()"), "the check can fail")
}

// typeErrors checks a whole file, some declarations, or the statements of a
// function that returns an error. Only a whole file must use all that it has.
func typeErrors(files *token.FileSet, imports types.Importer, header, code string) (problems []string) {
	sources := []string{code}
	if !strings.Contains(code, "package ") {
		start := "package page;" + header
		sources = []string{strings.Replace(given, "package page", start, 1), start + code}
		if _, err := parser.ParseFile(token.NewFileSet(), "", sources[1], 0); err != nil {
			sources[1] = start + "func _() error {{\n" + code + "\n}; return nil }"
		}
	}
	var parsed []*ast.File
	for _, source := range sources {
		file, err := parser.ParseFile(files, "page.go", source, 0)
		if err != nil {
			return []string{err.Error()}
		}
		parsed = append(parsed, file)
	}
	config := types.Config{Importer: imports, Error: func(err error) {
		if len(sources) == 1 || !strings.Contains(err.Error(), " and not used") {
			problems = append(problems, err.Error())
		}
	}}
	_, _ = config.Check("page", files, parsed, nil) // Error has seen them all.
	return problems
}

var (
	localLink   = regexp.MustCompile(`\]\(([^):# ]*)(#[^)]*)?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// anchors returns the fragments that GitHub gives to a page's headings.
func anchors(text string) (fragments []string) {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		fragments = append(fragments, "#"+strings.ReplaceAll(words, " ", "-"))
	}
	return fragments
}

func TestLinksLeadSomewhereAndTheREADMEListsEveryPage(t *testing.T) {
	texts := pages(t)
	for path, text := range texts {
		for _, link := range localLink.FindAllStringSubmatch(goBlock.ReplaceAllString(text, ""), -1) {
			target := filepath.Join(filepath.Dir(path), cmp.Or(link[1], filepath.Base(path)))
			_, err := os.Stat(target)
			assert.NoError(t, err, path)
			if page, ok := texts[target]; ok && link[2] != "" {
				assert.Contains(t, anchors(page), link[2], "%s links to %s", path, target)
			}
		}
		if filepath.Base(filepath.Dir(path)) == "docs" {
			assert.Contains(t, texts[filepath.Join(root, "README.md")], "(docs/"+filepath.Base(path)+")")
		}
	}
}
