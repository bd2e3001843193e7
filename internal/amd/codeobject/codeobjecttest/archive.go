package codeobjecttest

import (
	"bytes"
	"debug/elf"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"
)

// StaticLibrary returns an ar archive of the members, whose names have at most 15 bytes.
func StaticLibrary(members ...File) []byte {
	archive := []byte("!<arch>\n")
	for _, m := range members {
		archive = fmt.Appendf(archive, "%-16s%-12d%-6d%-6d%-8d%-10d`\n", m.Name+"/", 0, 0, 0, 644, len(m.Data))
		archive = pad(append(archive, m.Data...), 2)
	}
	return archive
}

// KpackObject is a code object in a kpack archive.
type KpackObject struct {
	// Key is a binary's name and the number of one of its bundles, as in "lib/libfoo.so#0".
	Key    string
	Target string
	Data   []byte
}

// Kpack returns a kpack archive of the objects, each compressed with zstd if
// compress is set. Any edits change its table of contents.
func Kpack(tb testing.TB, compress bool, objects []KpackObject, edits ...func(Map)) []byte {
	tb.Helper()
	const dataOffset = 64
	var blobs []Map
	var data []byte
	if compress {
		data = put(tb, nil, uint32(len(objects)))
	}
	keys := Map{}
	for i, o := range objects {
		targets, ok := keys[o.Key].(Map)
		if !ok {
			targets = Map{}
			keys[o.Key] = targets
		}
		targets[o.Target] = Map{"type": "hsaco", "ordinal": i, "original_size": len(o.Data)}
		if compress {
			frame := deflate(tb, o.Data, Zstd)
			data = put(tb, data, uint32(len(frame)), frame)
		} else {
			blobs = append(blobs, Map{"offset": dataOffset + len(data), "size": len(o.Data)})
			data = append(data, o.Data...)
		}
	}
	table := Map{"format_version": 1, "toc": keys, "compression_scheme": "none", "blobs": blobs}
	if compress {
		table = Map{"format_version": 1, "toc": keys, "compression_scheme": "zstd-per-kernel", "zstd_offset": dataOffset, "zstd_size": len(data)}
	}
	for _, edit := range edits {
		edit(table)
	}
	header := put(tb, []byte("KPAK"), uint32(1), uint64(dataOffset+len(data)))
	archive, err := msgp.AppendMapStrIntf(append(pad(header, dataOffset), data...), table)
	require.NoError(tb, err)
	return archive
}

// KpackedLibrary returns a [HostLibrary] whose code is in the archives at paths, under the name binary.
func KpackedLibrary(tb testing.TB, binary string, paths ...string) []byte {
	tb.Helper()
	marker, err := msgp.AppendMapStrIntf(nil, Map{"kernel_name": binary, "kpack_search_paths": paths})
	require.NoError(tb, err)
	// The marker takes the place of the bundles. Its section's name is longer, and runs into padding.
	library := bytes.Replace(HostLibrary(tb, marker), []byte(".hip_fatbin\x00\x00\x00\x00\x00"), []byte(".rocm_kpack_ref\x00"), 1)
	const namesHeader = 2 * 64
	return Edit(tb, library, namesHeader, func(s *elf.Section64) { s.Size += 4 })
}
