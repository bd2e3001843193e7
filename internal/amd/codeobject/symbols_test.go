package codeobject_test

import (
	"debug/elf"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/amd/codeobject"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
)

func TestWhatNoLoaderUsesIsNotChecked(t *testing.T) {
	d := damager{t, cot.Features(t, "gfx942")}
	for name, file := range map[string][]byte{
		"a dynamic tag's address":   d.word(".dynamic", 8, 1<<30),
		"the dynamic section's end": d.section(".dynamic", func(s *elf.Section64) { s.Size -= 16 }),
		"a function's size":         d.symbol(".dynsym", "globals", func(s *elf.Sym64) { s.Size = 1 << 20 }),
		"a function's section":      d.symbol(".symtab", "globals", func(s *elf.Sym64) { s.Shndx = 99 }),
		"a variable made local":     d.symbol(".symtab", "table", func(s *elf.Sym64) { s.Info = elf.ST_INFO(elf.STB_LOCAL, elf.STT_OBJECT) }),
		"a variable's common type":  d.symbol(".symtab", "table", func(s *elf.Sym64) { s.Info = elf.ST_INFO(elf.STB_GLOBAL, elf.STT_COMMON) }),
	} {
		object, err := codeobject.Parse(file)
		if assert.NoError(t, err, name) {
			_, err = object.Functions()
			assert.NoError(t, err, name)
		}
	}
}
