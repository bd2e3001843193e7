//go:build cgo

package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/codeobject/debuginfo"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/sim/isa"
)

// ROCr lists its code objects for debuggers in _amdgpu_r_debug, an r_debug of <link.h>. The program may
// change that list meanwhile, so it is read as a debugger would: through a file, where a bad address is only an error.
const (
	ownMemory = "/proc/self/mem"
	// firstLink is the offset of r_debug's r_map.
	firstLink = 8

	maxLinks, maxURIBytes = 1 << 20, 16 << 10
)

// link is a link_map: a code object's address, its URI and the next one.
type link struct{ Base, URI, _, Next uint64 }

// framesOf returns the source of a site, or nil if its code object is gone or does not say.
func framesOf(site *isa.Site, list uint64) []hal.SourceFrame {
	memory, err := os.Open(ownMemory)
	if err != nil {
		return nil
	}
	defer memory.Close() //nolint:errcheck // It was only read.
	loaded := linkAt(memory, list, site.PC)
	uri := make([]byte, maxURIBytes)
	n, _ := memory.ReadAt(uri, int64(loaded.URI)) // The mapping may end sooner.
	uri, _, _ = bytes.Cut(uri[:n], []byte{0})
	object, err := readURI(string(uri))
	if err != nil {
		return nil
	}
	file, entry := debuginfo.Read(object), site.PC-uint64(site.Offset)-loaded.Base
	return site.Frames(func(offset int64) []hal.SourceFrame { return file.Frames(entry + uint64(offset)) })
}

// linkAt returns the code object that starts last before pc.
func linkAt(memory io.ReaderAt, list, pc uint64) (found link) {
	read := func(address uint64, into any) bool {
		return binary.Read(io.NewSectionReader(memory, int64(address), int64(binary.Size(into))), binary.NativeEndian, into) == nil
	}
	var l link
	read(list+firstLink, &l.Next)
	for i := 0; i < maxLinks && l.Next != 0 && read(l.Next, &l); i++ {
		if found.Base < l.Base && l.Base <= pc {
			found = l
		}
	}
	return found
}

// readURI reads the code object at a URI of hsa_ven_amd_loader.h, such as file:///a.so#offset=0x2000&size=3000.
func readURI(uri string) ([]byte, error) {
	place, extent, _ := strings.Cut(strings.Replace(uri, "?", "#", 1), "#")
	path, isFile := strings.CutPrefix(place, "file://")
	if !isFile {
		path = ownMemory
	}
	path, pathErr := url.PathUnescape(path)
	values, extentErr := url.ParseQuery(extent)
	offset, offsetErr := strconv.ParseInt(cmp.Or(values.Get("offset"), "0"), 0, 64)
	size, sizeErr := strconv.ParseInt(cmp.Or(values.Get("size"), "0"), 0, 64)
	if err := errors.Join(pathErr, extentErr, offsetErr, sizeErr); err != nil {
		return nil, err
	}
	file, whole, err := input.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	return io.ReadAll(io.NewSectionReader(file, offset, min(cmp.Or(size, whole), codeobject.MaxSize)))
}
