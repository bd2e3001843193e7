package dlpack_test

import (
	_ "embed"
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

//go:embed testdata/peer.py
var peer string

// python is an interpreter in this process that has run peer.
type python struct{ globals uintptr }

// startPython returns false in the first process, having run the test in a second.
func startPython(t *testing.T) (python, bool) {
	t.Helper()
	library, home := testenv.LibPython(t)
	if !testenv.InSubprocess(t, "PYTHONHOME="+home, "PYTHONDONTWRITEBYTECODE=1", "OPENBLAS_NUM_THREADS=1") {
		return python{}, false
	}
	// NumPy's extension modules look for Python among the global symbols.
	_, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	require.NoError(t, err)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	call("Py_InitializeEx", ffi.Int(0))
	defer call("PyEval_SaveThread")
	require.Zero(t, int32(call("PyRun_SimpleString", ffi.String(peer))))
	return python{call("PyModule_GetDict", ffi.Int(call("PyImport_AddModule", ffi.String("__main__"))))}, true
}

func call(name string, args ...ffi.Arg) uintptr { return ffi.Process.Func(name).Call(args...) }

// eval returns the value of an expression, as text.
func (p python) eval(t *testing.T, format string, args ...any) string {
	t.Helper()
	const evalInput = 258
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer call("PyGILState_Release", ffi.Int(call("PyGILState_Ensure")))
	expression := "str(" + fmt.Sprintf(format, args...) + ")"
	text := call("PyRun_String", ffi.String(expression), ffi.Int(evalInput), ffi.Int(p.globals), ffi.Int(p.globals))
	if text == 0 {
		call("PyErr_Print")
		t.Fatalf("%s raised an exception", expression)
	}
	defer call("Py_DecRef", ffi.Int(text))
	return ffi.GoString(call("PyUnicode_AsUTF8", ffi.Int(text)))
}

// pointer returns the value of an expression that gives an address.
func (p python) pointer(t *testing.T, expression string) unsafe.Pointer {
	t.Helper()
	address, err := strconv.ParseUint(p.eval(t, "%s", expression), 10, 64)
	require.NoError(t, err)
	return unsafe.Pointer(ffi.At[byte](uintptr(address)))
}
