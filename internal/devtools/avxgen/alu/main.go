// Alu writes the assembly of package avx2, and the Go file that names its routines.
//
// Usage:
//
//	alu FOLDER
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/mmcloughlin/avo/build"

	"github.com/gohal/gohal/internal/devtools/avxgen"
)

// ctx collects the assembly.
var ctx = build.NewContext()

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "alu:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: alu FOLDER")
	}
	frame()
	endings()
	scalarArithmetic()
	scalarBits(1, "b32")
	scalarBits(2, "b64")
	scalarComparisons()
	branches()
	laneReads()
	bitwise()
	integers()
	wideIntegers()
	floats()
	extremes()
	division()
	conversions()
	halves()
	comparisons()
	permute("permute_one_group", false)
	permute("permute_two_groups", true)
	fill()
	addresses()
	memory()

	routines, assembly, err := avxgen.Compile(ctx)
	if err != nil {
		return err
	}
	for _, f := range routines {
		if f.LocalSize != 0 {
			return fmt.Errorf("%s needs a frame, as it uses too many registers", f.Name)
		}
	}
	// avo has no way to put a function's address in data.
	var names []byte
	for i, name := range entries {
		assembly = fmt.Appendf(assembly, "\nDATA table<>+%d(SB)/8, $·%s(SB)", 8*i, symbol(name))
		names = fmt.Appendf(names, "%q: %d,\n", name, i)
	}
	assembly = fmt.Appendf(assembly, "\nGLOBL table<>(SB), RODATA|NOPTR, $%d\n", 8*len(entries))
	return avxgen.Write(args[0], assembly, fmt.Sprintf(goFile, names))
}

const goFile = `package avx2

func generated() map[string]routine {
	return map[string]routine{
		%s
	}
}
`
