package bytecodetest

import _ "embed" // for the compiled files

//go:generate go run ../../../devtools/programgen testdata/sample.mlir testdata/failing.mlir --compile-mode=vm

// Files as IREE's compiler writes them, from the sources beside them.
var (
	// Sample has an embedded and an external segment, a global, an optional import and a loop.
	//
	//go:embed testdata/sample.vmfb
	Sample []byte
	// Failing has an export, outer, whose callee fails with the code that it is given.
	//
	//go:embed testdata/failing.vmfb
	Failing []byte
)
