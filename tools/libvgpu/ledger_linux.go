//go:build cgo

package main

// #include <stddef.h>
import "C"

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unsafe"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/sim"
)

// ledgerVariable names the file that gets the ledger at exit.
const ledgerVariable = "GOHAL_LEDGER"

// These are set before the program's main runs.
var (
	machine    *sim.Machine
	ledgerFile string // or empty
)

func keepLedger(m *sim.Machine) (err error) {
	machine = m
	if name := os.Getenv(ledgerVariable); name != "" {
		// The program may change its folder.
		ledgerFile, err = filepath.Abs(strings.ReplaceAll(name, "%p", strconv.Itoa(os.Getpid())))
	}
	return err
}

func encode(ledger hal.Ledger) []byte {
	text, _ := json.Marshal(ledger) // Numbers always encode.
	return text
}

// vgpu_ledger writes the ledger as JSON. Like snprintf, it writes at most size bytes, the last
// of them zero, and returns the length of the whole text.
//
//export vgpu_ledger
func vgpu_ledger(buffer *C.char, size C.size_t) C.size_t {
	text := encode(machine.Ledger())
	if buffer != nil && size > 0 {
		out := unsafe.Slice((*byte)(unsafe.Pointer(buffer)), min(size, C.size_t(len(text)+1)))
		out[copy(out[:len(out)-1], text)] = 0
	}
	return C.size_t(len(text))
}

// gohalSaveLedger runs at exit. A process that never used the GPU, such as a script
// around the program, leaves the file alone.
//
//export gohalSaveLedger
func gohalSaveLedger() {
	ledger := machine.Ledger()
	if ledgerFile == "" || ledger.Ioctls == 0 {
		return
	}
	// A tidy program has no queues left.
	made := machine.Stats()
	ledger.ComputeQueues, ledger.DMAQueues = int64(made.ComputeQueues), int64(made.DMAQueues)
	if err := os.WriteFile(ledgerFile, append(encode(ledger), '\n'), 0o666); err != nil {
		fmt.Fprintf(os.Stderr, "libvgpu: %s: %v\n", ledgerVariable, err)
	}
}
