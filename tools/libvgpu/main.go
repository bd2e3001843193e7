// Command libvgpu is the virtual GPU as a library to preload into C programs that use ROCr or HIP:
//
//	go build -buildmode=c-shared -o libvgpu.so ./tools/libvgpu
//	GOHAL_DEVICE=vgpu://gfx942 LD_PRELOAD=$PWD/libvgpu.so rocminfo
//
// It needs Linux and cgo.
package main

import (
	"fmt"
	"os"
)

// main runs only if this is built as a program.
func main() {
	fmt.Fprintln(os.Stderr, "libvgpu is a library: build it on Linux, with cgo and -buildmode=c-shared")
	os.Exit(2)
}
