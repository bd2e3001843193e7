package cheader_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/cheader"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

const root = "../../.."

// walk calls visit for each file under dir with the given ending, outside nested testdata.
func walk(t *testing.T, dir, ending string, visit func(name string, text []byte)) {
	t.Helper()
	tree := os.DirFS(dir)
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name != "." && entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == ".git"):
			return fs.SkipDir
		case strings.HasSuffix(name, ending):
			text, err := fs.ReadFile(tree, name)
			visit(name, text)
			return err
		}
		return nil
	}))
}

func TestMirrorsAgreeWithTheHeaders(t *testing.T) {
	testenv.Clang(t)
	var includes [][]string
	for _, version := range testenv.ROCrVersions() {
		includes = append(includes, []string{
			testenv.LinuxHeaders(t), testenv.LLVMHeaders(t), testenv.DLPackHeaders(t), testenv.CUDAHeaders(t),
			testenv.ROCr(t, version).Include, "/usr/include/libdrm",
		})
	}
	walk(t, "testdata", ".cc", func(name string, _ []byte) {
		pkg := strings.TrimSuffix(name, ".cc")
		t.Run(pkg, func(t *testing.T) {
			t.Parallel()
			assert.NoError(t, cheader.Compare(t.Context(), filepath.Join(root, pkg), filepath.Join("testdata", name), includes...))
		})
	})
}

func TestEveryHostLayoutHasAMirrorFile(t *testing.T) {
	field := regexp.MustCompile(`(?m)^\s*_\s+structs\.HostLayout$`)
	found := 0
	walk(t, root, ".go", func(name string, text []byte) {
		if field.Match(text) && !strings.HasSuffix(name, "_test.go") {
			found++
			assert.FileExists(t, filepath.Join("testdata", path.Dir(name)+".cc"),
				"%s has a struct that C or a GPU reads: compare it with its header, or mark it OURS", name)
		}
	})
	assert.NotZero(t, found)
}

func TestCompareFindsEachKindOfMistake(t *testing.T) {
	testenv.Clang(t)
	dir := t.TempDir()
	mirror := filepath.Join(dir, "mirror.cc")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "p.go"), []byte(`package p
		import "structs"
		const right, wrong, forgotten, own, huge = -1, 2, 3, "text", 1<<64 - 1
		type shifted struct { _ structs.HostLayout; B, A uint32 }
		type narrow struct { A uint16; _ uint16; B uint32 }
		type short struct { A uint32 }
		type start short
		type long struct { A, B, C uint32 }
		type stray struct { _ structs.HostLayout }`), 0o600))
	require.NoError(t, os.WriteFile(mirror, []byte(`struct pair { int a, b; };
		MIRROR {
		  VALUE(right, -1) VALUE(wrong, 4) VALUE(gone, 5) OURS(own) VALUE(huge, ~0ULL)
		  STRUCT(shifted, pair, FIELD(A, a))
		  STRUCT(narrow, pair, FIELD(A, a) FIELD(B, b))
		  STRUCT(short, pair, FIELD(A, a))
		  PREFIX(start, pair, FIELD(A, a))
		  PREFIX(long, pair, FIELD(A, a) FIELD(B, b) OURS(long.C))
		}`), 0o600))

	err := cheader.Compare(t.Context(), dir, mirror, nil)
	require.Error(t, err)
	assert.Equal(t, []string{
		"wrong: 2 in Go, but 4 in C (with )",
		"gone: " + dir + " does not declare it",
		"shifted.A: 4 bytes at 4 in Go, but 4 bytes at 0 in C (with )",
		"narrow.A: 2 bytes at 0 in Go, but 4 bytes at 0 in C (with )",
		"short: 4 bytes in Go, but 8 bytes in C (with )",
		"long: 12 bytes in Go, but at most 8 bytes in C (with )",
		"forgotten of p.go is not compared: add it to " + mirror,
		"shifted.B of p.go is not compared: add it to " + mirror,
		"stray of p.go is not compared: add it to " + mirror,
	}, strings.Split(err.Error(), "\n"))
}
