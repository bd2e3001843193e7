package cheader

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"runtime"
	"slices"
)

// declaration is a constant, a struct, or a struct's field under the name Struct.Field.
type declaration struct {
	file string
	// fact is its value, size or place, in the words of mirror.h.
	fact                 string
	constant, hostLayout bool
}

// declarations type-checks the package in dir as far as it can without most of its imports.
func declarations(dir string) (map[string]declaration, error) {
	listing, err := build.ImportDir(dir, 0)
	if err != nil {
		return nil, err
	}
	fset := token.NewFileSet()
	var files []*ast.File
	for _, name := range slices.Concat(listing.GoFiles, listing.CgoFiles) {
		file, err := parser.ParseFile(fset, filepath.Join(dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	sizes := types.SizesFor("gc", runtime.GOARCH)
	config := types.Config{
		Importer:         layoutImporter{importer.ForCompiler(fset, "source", nil)},
		Sizes:            sizes,
		IgnoreFuncBodies: true,
		Error:            func(error) {},
	}
	// The errors come from missing imports. A name that depends on one gets no fact that could agree.
	pkg, _ := config.Check(listing.Name, fset, files, nil)

	names := map[string]declaration{}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		file := filepath.Base(fset.Position(object.Pos()).Filename)
		switch object := object.(type) {
		case *types.Const:
			names[name] = declaration{file: file, fact: object.Val().ExactString(), constant: true}
		case *types.TypeName:
			named, ok := object.Type().(*types.Named)
			if s, isStruct := object.Type().Underlying().(*types.Struct); ok && isStruct && named.TypeParams() == nil {
				addStruct(names, name, file, s, sizes)
			}
		}
	}
	return names, nil
}

func addStruct(names map[string]declaration, name, file string, s *types.Struct, sizes types.Sizes) {
	d := declaration{file: file, fact: fmt.Sprintf("%d bytes", sizes.Sizeof(s))}
	fields := slices.Collect(s.Fields())
	for i, offset := range sizes.Offsetsof(fields) {
		f := fields[i]
		d.hostLayout = d.hostLayout || f.Type().String() == "structs.HostLayout"
		if f.Name() != "_" {
			names[name+"."+f.Name()] = declaration{file: file, fact: fmt.Sprintf("%d bytes at %d", sizes.Sizeof(f.Type()), offset)}
		}
	}
	names[name] = d
}

// layoutImporter imports only the small packages that layouts are made of.
type layoutImporter struct{ types.Importer }

func (i layoutImporter) Import(path string) (*types.Package, error) {
	if !slices.Contains([]string{"structs", "sync/atomic", "unsafe"}, path) {
		return nil, fmt.Errorf("%s is left out", path)
	}
	return i.Importer.Import(path)
}
