package release

import (
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "add new names to the API listing")

func TestTheAPIOnlyGrows(t *testing.T) {
	packages := publicPackages(t)
	imports := newImporter(t, token.NewFileSet(), packages)
	var present []string
	for _, path := range packages {
		pkg, err := imports.Import(path)
		require.NoError(t, err)
		present = append(present, describe(pkg)...)
	}
	slices.Sort(present)

	listing := filepath.Join(root, "api", "api.txt")
	text, err := os.ReadFile(listing)
	require.NoError(t, err)
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })

	require.Empty(t, missing(listed, present), "these were changed or removed, which breaks programs")
	if *update {
		require.NoError(t, os.WriteFile(listing, []byte(strings.Join(present, "\n")+"\n"), 0o644))
		return
	}
	assert.Empty(t, missing(present, listed), "these are new; list them with: go test ./internal/devtools/release -run API -update")
}

// missing returns the lines of want that have lacks.
func missing(want, have []string) []string {
	return slices.DeleteFunc(slices.Clone(want), func(line string) bool { return slices.Contains(have, line) })
}

// lister writes one line for each thing that a program can depend on.
type lister struct {
	pkg   *types.Package
	lines []string
}

func describe(pkg *types.Package) []string {
	l := lister{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			l.add("const %s %s = %s", name, l.text(object.Type()), object.Val().ExactString())
		case *types.Var:
			l.add("var %s %s", name, l.text(object.Type()))
		case *types.Func:
			l.add("func %s%s", name, l.signature(object.Signature()))
		case *types.TypeName:
			l.typeName(object)
		}
	}
	return l.lines
}

func (l *lister) add(format string, args ...any) {
	l.lines = append(l.lines, strings.TrimPrefix(l.pkg.Path(), module+"/")+": "+fmt.Sprintf(format, args...))
}

func (l *lister) text(t types.Type) string {
	return types.TypeString(t, func(other *types.Package) string {
		if other == l.pkg {
			return ""
		}
		return other.Name()
	})
}

// signature leaves out the parameters' names, which are free to change.
func (l *lister) signature(s *types.Signature) string {
	var typeParams, params, results []string
	for p := range s.TypeParams().TypeParams() {
		typeParams = append(typeParams, p.String()+" "+l.text(p.Constraint()))
	}
	for p := range s.Params().Variables() {
		params = append(params, l.text(p.Type()))
	}
	if s.Variadic() {
		params[len(params)-1] = "..." + strings.TrimPrefix(params[len(params)-1], "[]")
	}
	for r := range s.Results().Variables() {
		results = append(results, l.text(r.Type()))
	}
	text := fmt.Sprintf("(%s) (%s)", strings.Join(params, ", "), strings.Join(results, ", "))
	if len(typeParams) > 0 {
		text = "[" + strings.Join(typeParams, ", ") + "]" + text
	}
	return strings.TrimSuffix(text, " ()")
}

func (l *lister) typeName(object *types.TypeName) {
	name, t := object.Name(), object.Type()
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		// A new method breaks implementations, so all are on one line.
		var members []string
		for m := range underlying.Methods() {
			members = append(members, m.Name()+l.signature(m.Signature()))
		}
		if !underlying.IsMethodSet() {
			members = []string{l.text(underlying)}
		}
		l.add("type %s interface { %s }", name, strings.Join(members, "; "))
		return
	case *types.Struct:
		l.add("type %s struct", name)
		for i := range underlying.NumFields() {
			if field := underlying.Field(i); field.Exported() {
				l.add("field %s", strings.TrimSpace(fmt.Sprintf("%s.%s %s %s", name, field.Name(), l.text(field.Type()), underlying.Tag(i))))
			}
		}
	default:
		l.add("type %s %s", name, l.text(underlying))
	}
	byValue := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method, ok := selection.Obj().(*types.Func); ok && method.Exported() {
			receiver := name
			if byValue.Lookup(l.pkg, method.Name()) == nil {
				receiver = "*" + name
			}
			l.add("method (%s) %s%s", receiver, method.Name(), l.signature(method.Signature()))
		}
	}
}

func TestEveryPublicPackageHasARunnableExample(t *testing.T) {
	for _, path := range publicPackages(t) {
		files, err := filepath.Glob(filepath.Join(root, strings.TrimPrefix(path, module), "example*_test.go"))
		require.NoError(t, err)
		assert.True(t, slices.ContainsFunc(files, func(file string) bool {
			text, err := os.ReadFile(file)
			return err == nil && strings.Contains(string(text), "// Output:")
		}), path)
	}
}
