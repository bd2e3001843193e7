package codeobject_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

type refusal struct {
	data []byte
	says string
}

func assertRefused(t *testing.T, sentinel error, cases []refusal) {
	t.Helper()
	for i, tc := range cases {
		_, err := codeobject.Parse(tc.data)
		assert.ErrorIs(t, err, sentinel, "case %d: %s", i, tc.says)
		assert.ErrorContains(t, err, tc.says, "case %d", i)
	}
}

// damager makes copies of a code object with one thing changed.
type damager struct {
	t    *testing.T
	file []byte
}

func (d damager) header(edit func(*elf.Header64)) []byte { return cot.Edit(d.t, d.file, 0, edit) }

// segment edits a program header. Those from 1 to 4 are loadable.
func (d damager) segment(i uint64, edit func(*elf.Prog64)) []byte {
	return cot.Edit(d.t, d.file, 64+56*i, edit)
}

func (d damager) section(name string, edit func(*elf.Section64)) []byte {
	_, header := cot.Section(d.t, d.file, name)
	return cot.Edit(d.t, d.file, header, edit)
}

func (d damager) start(section string) uint64 {
	s, _ := cot.Section(d.t, d.file, section)
	return s.Offset
}

func (d damager) symbol(table, name string, edit func(*elf.Sym64)) []byte {
	f, err := elf.NewFile(bytes.NewReader(d.file))
	require.NoError(d.t, err)
	symbols, err := map[string]func() ([]elf.Symbol, error){".dynsym": f.DynamicSymbols, ".symtab": f.Symbols}[table]()
	require.NoError(d.t, err)
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })
	require.NotEqual(d.t, -1, i)
	return cot.Edit(d.t, d.file, d.start(table)+uint64(i+1)*elf.Sym64Size, edit)
}

func (d damager) relocation(edit func(*elf.Rela64)) []byte {
	return cot.Edit(d.t, d.file, d.start(".rela.dyn"), edit)
}

// word sets a 32-bit word of a section. The first kernel's descriptor starts .rodata.
func (d damager) word(section string, offset uint64, value uint32) []byte {
	return cot.Edit(d.t, d.file, d.start(section)+offset, func(w *uint32) { *w = value })
}

func (d damager) top(key string, value any) []byte {
	return cot.EditMetadata(d.t, d.file, func(m cot.Map) { m[key] = value })
}

func (d damager) kernel(key string, value any) []byte {
	return cot.EditMetadata(d.t, d.file, func(m cot.Map) { cot.FirstKernel(d.t, m)[key] = value })
}

func (d damager) arg(key string, value any) []byte {
	return cot.EditMetadata(d.t, d.file, func(m cot.Map) { cot.First(d.t, cot.FirstKernel(d.t, m), ".args")[key] = value })
}

func TestEveryTruncationIsRefused(t *testing.T) {
	file := cot.Features(t, "gfx942")
	for n := range file {
		_, err := codeobject.Parse(file[:n])
		require.ErrorIs(t, err, hal.ErrMalformed, "%d bytes", n)
	}
}

func TestDamagedELF(t *testing.T) {
	d := damager{t, cot.Features(t, "gfx942")}
	assertRefused(t, hal.ErrMalformed, []refusal{
		{d.header(func(h *elf.Header64) { h.Ident[0] = 0 }), "expected an ELF file"},
		{d.header(func(h *elf.Header64) { h.Phoff = math.MaxUint64 }), "program header table"},
		{d.header(func(h *elf.Header64) { h.Phnum = 0 }), "no loadable segment"},
		{d.header(func(h *elf.Header64) { h.Shentsize = 128 }), "128"},
		{d.header(func(h *elf.Header64) { h.Shstrndx = 99 }), "section 99"},
		{d.segment(2, func(p *elf.Prog64) { p.Off = 1 << 40 }), "segment 2"},
		{d.segment(2, func(p *elf.Prog64) { p.Memsz = 1 }), "only 1 in memory"},
		{d.segment(2, func(p *elf.Prog64) { p.Vaddr = 0 }), "out of order"},
		{d.segment(4, func(p *elf.Prog64) { p.Memsz = math.MaxUint64 }), "out of order"},
		{d.segment(2, func(p *elf.Prog64) { p.Align = 3 }), "no power of two"},
		{d.segment(2, func(p *elf.Prog64) { p.Off -= 256 }), "disagree on its place"},
		{d.section(".text", func(s *elf.Section64) { s.Size = 1 << 20 }), "(.text)"},
		{d.section(".text", func(s *elf.Section64) { s.Addr = 1 << 20 }), "outside the loaded segments"},
		{d.section(".text", func(s *elf.Section64) { s.Name = 1 << 20 }), "string table"},
		{d.section(".bss", func(s *elf.Section64) { s.Off = 1 << 20 }), "(.bss)"},
		{d.section(".comment", func(s *elf.Section64) { s.Type = 0 }), "has no type"},
		{d.section(".comment", func(s *elf.Section64) { s.Off, s.Size = 0, uint64(len(d.file)) }), "overlaps"},
		{d.section(".symtab", func(s *elf.Section64) { s.Link = 1 }), "links to section 1"},
		{d.section(".symtab", func(s *elf.Section64) { s.Size-- }), "no multiple of 24"},
		{d.section(".comment", func(s *elf.Section64) { s.Type = uint32(elf.SHT_DYNSYM) }), "two sections"},
		{d.section(".symtab", func(s *elf.Section64) { s.Type = uint32(elf.SHT_PROGBITS) }), "has type SHT_PROGBITS"},
		{d.section(".bss", func(s *elf.Section64) { s.Addralign = 1 << 32 }), "alignment 4294967296"},
		{d.section(".got", func(s *elf.Section64) { s.Name = 1 }), "(.note) has type SHT_PROGBITS"},
		{d.section(".bss", func(s *elf.Section64) { s.Addralign = 24 }), "alignment 24"},
		{d.section(".rela.dyn", func(s *elf.Section64) { s.Link = 99 }), "links to section 99"},
		{d.section(".rela.dyn", func(s *elf.Section64) { s.Info = 99 }), "relocates section 99"},
		{d.section(".rela.dyn", func(s *elf.Section64) { s.Size -= 24 }), "DT_RELA"},
		{d.word(".note", 4, 1<<30), "a note"},
		{d.word(".note", 0, math.MaxUint32), "a note"},
		{d.symbol(".dynsym", "table", func(s *elf.Sym64) { s.Name = 1 << 20 }), "string table"},
		{d.symbol(".dynsym", "table", func(s *elf.Sym64) { s.Size = 1 << 20 }), `"table" (1048576 bytes`},
		{d.symbol(".symtab", "table", func(s *elf.Sym64) { s.Shndx = 99 }), "section 99"},
		{d.symbol(".symtab", "table", func(s *elf.Sym64) { s.Shndx = uint16(elf.SHN_ABS) }), "section 65521"},
		{d.symbol(".symtab", "table", func(s *elf.Sym64) { s.Info = 10 }), "version 2"},
		{d.symbol(".symtab", "globals.kd", func(s *elf.Sym64) { s.Value += 64 }), "symbol tables disagree"},
		{d.relocation(func(r *elf.Rela64) { r.Off = math.MaxUint64 - 3 }), "outside the loaded segments"},
		{d.relocation(func(r *elf.Rela64) { r.Info = elf.R_INFO(999, 3) }), "symbol 999"},
		{d.relocation(func(r *elf.Rela64) { r.Info = elf.R_INFO(0, 3) }), "has no symbol"},
		{d.word(".rodata", 16, 1<<30), "entry point"},
		{d.word(".rodata", 16, 64), "entry point"},
	})
}

func TestDamagedMetadata(t *testing.T) {
	d := damager{t, cot.Saxpy(t, "gfx942")}
	assertRefused(t, hal.ErrMalformed, []refusal{
		{cot.WithMetadata(t, d.file, []byte{0xdf, 0xff, 0xff, 0xff, 0xff}), "metadata"},
		{cot.WithMetadata(t, d.file, append([]byte("\x81\xa1x"), bytes.Repeat([]byte{0x91}, 1<<20)...)), "metadata: x"},
		{d.top("amdhsa.kernels", "none"), "amdhsa.kernels"},
		{damager{t, d.kernel(".name", "")}.kernel(".symbol", ""), "neither .name nor .symbol"},
		{damager{t, d.kernel(".name", "other")}.kernel(".symbol", "other.kd"), `"other.kd" is not an exported kernel descriptor`},
		{d.kernel(".kernarg_segment_size", -1), ".kernarg_segment_size"},
		{d.kernel(".kernarg_segment_size", "many"), `"many" is not a decimal number`},
		{d.kernel(".cluster_dims", []int{2}), "found 1 numbers"},
		{d.arg(".offset", uint32(math.MaxUint32)), "beyond 4 GiB"},
	})
}

func TestTheLargerOfMetadataAndDescriptorCounts(t *testing.T) {
	d := damager{t, cot.Saxpy(t, "gfx942")}
	for i, key := range []string{".group_segment_fixed_size", ".private_segment_fixed_size", ".kernarg_segment_size"} {
		// The descriptor starts with these three.
		for _, file := range [][]byte{d.kernel(key, 64), d.word(".rodata", 4*uint64(i), 64)} {
			k := parse(t, file).Kernels[0]
			assert.EqualValues(t, 64, []uint32{k.GroupSegmentSize, k.PrivateSegmentSize, k.KernargSize}[i], key)
		}
	}
}

func TestUnsupportedFiles(t *testing.T) {
	d := damager{t, cot.Features(t, "gfx942")}
	assertRefused(t, hal.ErrUnsupported, []refusal{
		{d.header(func(h *elf.Header64) { h.Ident[elf.EI_CLASS] = 1 }), "ELFCLASS32"},
		{d.header(func(h *elf.Header64) { h.Ident[elf.EI_OSABI] = 65 }), "amdgcn-amd-amdhsa"},
		{d.header(func(h *elf.Header64) { h.Ident[elf.EI_ABIVERSION] = 1 }), "version 3"},
		{d.header(func(h *elf.Header64) { h.Ident[elf.EI_ABIVERSION] = 5 }), "version 7"},
		{d.header(func(h *elf.Header64) { h.Machine = uint16(elf.EM_X86_64) }), "EM_X86_64"},
		{d.header(func(h *elf.Header64) { h.Type = uint16(elf.ET_REL) }), "ld.lld -shared"},
		{d.header(func(h *elf.Header64) { h.Shnum = 0 }), "no section headers"},
		{d.section(".rela.dyn", func(s *elf.Section64) { s.Type = uint32(elf.SHT_REL) }), "without addends"},
		{d.section(".symtab", func(s *elf.Section64) { s.Flags = uint64(elf.SHF_COMPRESSED) }), "compressed"},
		{d.section(".shstrtab", func(s *elf.Section64) { s.Flags = uint64(elf.SHF_COMPRESSED) }), "compressed"},
		{d.relocation(func(r *elf.Rela64) { r.Info = elf.R_INFO(1, 4) }), "type 4"},
	})
}

func TestLimits(t *testing.T) {
	d := damager{t, cot.Features(t, "gfx942")}
	arg := cot.Map{".value_kind": "by_value", ".offset": 0, ".size": 0}
	assertRefused(t, hal.ErrOutOfRange, []refusal{
		{d.header(func(h *elf.Header64) { h.Shnum = 4097 }), "number of sections is 4097"},
		{d.header(func(h *elf.Header64) { h.Phnum = 65 }), "number of segments is 65"},
		{d.segment(4, func(p *elf.Prog64) { p.Memsz = 1 << 40 }), "size of the loaded code object"},
		{d.segment(4, func(p *elf.Prog64) { p.Align = 1 << 40 }), "alignment of the loaded code object"},
		{d.kernel(".args", slices.Repeat([]cot.Map{arg}, 1<<16+1)), "arguments is 65537"},
	})
	_, err := codeobject.Describe(bytes.NewReader(d.file), codeobject.MaxSize+1)
	assert.ErrorIs(t, err, hal.ErrOutOfRange)
}

// No bytes of the file stand behind the zeros of an image, so nothing else bounds their number.
func TestNoFlippedBitMakesTheImageLarge(t *testing.T) {
	file := slices.Clone(cot.Features(t, "gfx942"))
	flip := func(start, size int) {
		for bit := 8 * start; bit < 8*(start+size); bit++ {
			file[bit/8] ^= 1 << (bit % 8)
			if object, err := codeobject.Parse(file); err == nil {
				assert.Less(t, max(object.ImageSize, object.ImageAlign), uint64(4<<20), "bit %d of byte %d", bit%8, bit/8)
			}
			file[bit/8] ^= 1 << (bit % 8)
		}
	}
	flip(64, 56*int(binary.LittleEndian.Uint16(file[56:])))
	_, bss := cot.Section(t, file, ".bss")
	flip(int(bss), 64)
}

func TestZerosAreCheckedAndNotStored(t *testing.T) {
	const more = 1 << 30
	d := damager{t, cot.Features(t, "gfx942")}
	bss, _ := cot.Section(t, d.file, ".bss")
	small := parse(t, d.file)
	longSegment := damager{t, d.segment(4, func(p *elf.Prog64) { p.Memsz += more })}
	assertRefused(t, hal.ErrMalformed, []refusal{
		{longSegment.file, "and its sections only"},
		{d.relocation(func(r *elf.Rela64) { r.Off = bss.Addr }), "no initial value"},
	})

	large := parse(t, longSegment.section(".bss", func(s *elf.Section64) { s.Size += more }))
	assert.False(t, small.Sparse())
	assert.True(t, large.Sparse())
	const base = 1 << 40
	want, got := make([]byte, small.ImageSize), make([]byte, small.ImageSize)
	require.NoError(t, small.Layout(want, base))
	for _, e := range large.Stored() {
		require.NoError(t, large.LayoutExtent(got[e.Offset:][:e.Size], e, base))
	}
	headers := 64 + 56*5 // These are loaded too, and differ.
	assert.Equal(t, want[headers:], got[headers:])
}

func TestManagedVariablesMayNotOverlap(t *testing.T) {
	file := testenv.HIP(t, "gfx942", "__attribute__((managed)) int a[4], b[4];")
	first := parse(t, file).Global("a.managed").Offset
	for _, table := range []string{".dynsym", ".symtab"} {
		file = damager{t, file}.symbol(table, "b.managed", func(s *elf.Sym64) { s.Value = first })
	}
	assertRefused(t, hal.ErrMalformed, []refusal{{file, "managed variables"}})
}

// The linker refuses to write the 32-bit kinds in a shared object, so they are patched in.
func TestRelocationKinds(t *testing.T) {
	const base, addend = 0x7f12_3456_0000, 4
	d := damager{t, cot.Features(t, "gfx942")}
	f, err := elf.NewFile(bytes.NewReader(d.file))
	require.NoError(t, err)
	symbols, err := f.DynamicSymbols()
	require.NoError(t, err)
	address := base + symbols[0].Value + addend
	for kind, want := range map[uint32]uint64{1: address & math.MaxUint32, 2: 0x7f12, 3: address, 6: address & math.MaxUint32, 13: base + addend} {
		var place uint64
		object := parse(t, d.relocation(func(r *elf.Rela64) { place, r.Info, r.Addend = r.Off, elf.R_INFO(1, kind), addend }))
		image := make([]byte, object.ImageSize)
		require.NoError(t, object.Layout(image, base))
		assert.Equal(t, want, binary.LittleEndian.Uint64(image[place:]), "type %d", kind)
	}
}
