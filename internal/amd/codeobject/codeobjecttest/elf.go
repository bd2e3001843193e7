package codeobjecttest

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"
)

// Map is a MessagePack map.
type Map = map[string]any

// put appends values of fixed size in little-endian order.
func put(tb testing.TB, data []byte, values ...any) []byte {
	tb.Helper()
	for _, v := range values {
		var err error
		data, err = binary.Append(data, binary.LittleEndian, v)
		require.NoError(tb, err)
	}
	return data
}

func pad(data []byte, align int) []byte {
	return append(data, make([]byte, (align-len(data)%align)%align)...)
}

// Edit returns a copy of file in which edit has changed the structure at offset.
func Edit[T any](tb testing.TB, file []byte, offset uint64, edit func(*T)) []byte {
	tb.Helper()
	var record T
	_, err := binary.Decode(file[offset:], binary.LittleEndian, &record)
	require.NoError(tb, err)
	edit(&record)
	file = slices.Clone(file)
	copy(file[offset:], put(tb, nil, record))
	return file
}

// Section returns a section of an ELF file, and the offset of its header.
func Section(tb testing.TB, file []byte, name string) (*elf.Section, uint64) {
	tb.Helper()
	f, err := elf.NewFile(bytes.NewReader(file))
	require.NoError(tb, err)
	i := slices.IndexFunc(f.Sections, func(s *elf.Section) bool { return s.Name == name })
	require.Positive(tb, i, "no section %s", name)
	var header elf.Header64
	_, err = binary.Decode(file, binary.LittleEndian, &header)
	require.NoError(tb, err)
	return f.Sections[i], header.Shoff + uint64(i)*uint64(header.Shentsize)
}

// EditMetadata returns a copy of a code object in which edit has changed the metadata.
func EditMetadata(tb testing.TB, object []byte, edit func(Map)) []byte {
	tb.Helper()
	const noteHeaderSize = 20
	section, _ := Section(tb, object, ".note")
	metadata, _, err := msgp.ReadMapStrIntfBytes(object[section.Offset+noteHeaderSize:], nil)
	require.NoError(tb, err)
	edit(metadata)
	document, err := msgp.AppendMapStrIntf(nil, metadata)
	require.NoError(tb, err)
	return WithMetadata(tb, object, document)
}

// WithMetadata returns a copy of a code object whose note section holds the given document.
func WithMetadata(tb testing.TB, object, document []byte) []byte {
	tb.Helper()
	const owner, metadataNote = "AMDGPU\x00", 32
	note := put(tb, nil, uint32(len(owner)), uint32(len(document)), uint32(metadataNote), pad([]byte(owner), 4), document)
	note, object = pad(note, 4), pad(slices.Clone(object), 4)
	_, header := Section(tb, object, ".note")
	return append(Edit(tb, object, header, func(s *elf.Section64) {
		s.Flags, s.Addr, s.Off, s.Size = 0, 0, uint64(len(object)), uint64(len(note))
	}), note...)
}

// FirstKernel returns the first kernel in a code object's metadata.
func FirstKernel(tb testing.TB, metadata Map) Map {
	tb.Helper()
	return First(tb, metadata, "amdhsa.kernels")
}

// Kernel returns the kernel of that name in a code object's metadata.
func Kernel(tb testing.TB, metadata Map, name string) Map {
	tb.Helper()
	kernels, _ := metadata["amdhsa.kernels"].([]any)
	for _, element := range kernels {
		if kernel, _ := element.(Map); kernel[".name"] == name {
			return kernel
		}
	}
	require.FailNow(tb, "no kernel "+name)
	return nil
}

// First returns the first map in the array under key.
func First(tb testing.TB, parent Map, key string) Map {
	tb.Helper()
	list, _ := parent[key].([]any)
	require.NotEmpty(tb, list, "no array %s", key)
	first, ok := list[0].(Map)
	require.True(tb, ok, "%s holds no map", key)
	return first
}

// HostLibrary returns an x86-64 shared object with the bundles in its .hip_fatbin section.
func HostLibrary(tb testing.TB, bundles ...[]byte) []byte {
	tb.Helper()
	const names, headerSize = "\x00.shstrtab\x00.hip_fatbin\x00", 64
	var fatbin []byte
	for _, bundle := range bundles {
		fatbin = append(pad(fatbin, bundleAlign), bundle...)
	}
	header := elf.Header64{
		Type: uint16(elf.ET_DYN), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
		Ehsize: headerSize, Shoff: headerSize, Shentsize: headerSize, Shnum: 3, Shstrndx: 1,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	file := put(tb, nil, header, []elf.Section64{
		{},
		{Name: 1, Type: uint32(elf.SHT_STRTAB), Off: 4 * headerSize, Size: uint64(len(names))},
		{Name: 11, Type: uint32(elf.SHT_PROGBITS), Off: bundleAlign, Size: uint64(len(fatbin))},
	}, []byte(names))
	return append(pad(file, bundleAlign), fatbin...)
}
