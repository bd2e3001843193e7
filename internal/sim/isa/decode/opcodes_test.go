package decode

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

var update = flag.Bool("update", false, "rewrite the opcode tables from llvm-mc's answers")

// processors names the chips that have an opcode table of their own.
var processors = func() (names []string) {
	for _, c := range chip.All() {
		if c.ISA != nil && c.ISA.Opcodes == c.Name {
			names = append(names, c.Name)
		}
	}
	return names
}()

// line is an instruction as LLVM lists it.
type line struct {
	text  string
	words []uint32
}

var encodingSuffix = regexp.MustCompile(`(_e32|_e64|_sdwa|_dpp)+$`)

// mnemonic returns the name that an instruction's text starts with, whatever its encoding.
func mnemonic(text string) string {
	name, _, _ := strings.Cut(text, " ")
	return encodingSuffix.ReplaceAllString(name, "")
}

// llvmMC assembles or disassembles input, and returns those of its instructions that are valid.
func llvmMC(t *testing.T, processor, action string, input []byte, options ...string) (listing []line) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "llvm-mc-22"), "-arch=amdgcn", "-mcpu="+processor, action, "-show-encoding")
	if chip.ByName(processor).ISA.True16 {
		cmd.Args = append(cmd.Args, "-mattr=+real-true16") // a few instructions exist only in that syntax
	}
	cmd.Args, cmd.Stdin = append(cmd.Args, options...), bytes.NewReader(input)
	output, _ := cmd.Output() // it fails if any instruction is invalid
	require.True(t, cmd.ProcessState.Exited(), "llvm-mc: %v", cmd.ProcessState)
	punctuation := strings.NewReplacer("0x", "", ",", "", "]\n", "")
	for row := range strings.Lines(string(output)) {
		if text, encoding, ok := strings.Cut(row, "; encoding: ["); ok {
			raw, err := hex.DecodeString(punctuation.Replace(encoding))
			require.NoError(t, err)
			l := line{text: strings.TrimSpace(text)}
			for word := range slices.Chunk(raw, 4) {
				l.words = append(l.words, binary.LittleEndian.Uint32(word))
			}
			listing = append(listing, l)
		}
	}
	return listing
}

// disassemble has llvm-mc decode each candidate by itself.
func disassemble(t *testing.T, processor string, candidates [][]uint32, options ...string) []line {
	t.Helper()
	var input []byte
	for _, words := range candidates {
		input = append(input, '[')
		for _, word := range words {
			input = fmt.Appendf(input, "%d %d %d %d ", uint8(word), uint8(word>>8), uint8(word>>16), word>>24)
		}
		input = append(input, "]\n"...)
	}
	return llvmMC(t, processor, "-disassemble", input, options...)
}

// probes are operand fields that, between them, suit every opcode of a format. LLVM
// accepts an instruction only if the fields that it does not use have certain values.
func probes(e *encoding) [][]uint32 {
	const filler = 0xbf800000 // a literal, or else a harmless s_nop
	switch e.format {
	case VOPD:
		const firstIsMove = 8 << 22
		return [][]uint32{{firstIsMove | 0x101, 0x102, filler}, {firstIsMove | 0x101, 0x702, filler}}
	case VOP3PX2:
		return [][]uint32{{0, 0x20100, 0xd3800800, 0x04020100}}
	case VOP3:
		return [][]uint32{{0, 0x04020100}, {0, 0x20100}, {0, 0x100}, {0x7e, 0}, {0, 0}}
	case VOP3P:
		return [][]uint32{{0, 0x04020100}, {0x4000, 0x1c020100}, {0x4000, 0x18000100}, {0x4000, 0}, {0, 0}}
	case VOP1, VOP2, VOPC:
		return [][]uint32{{0x101 &^ ((1<<e.opcode.width - 1) << e.opcode.low), filler}, {0, filler}}
	}
	switch e.words {
	case 1:
		return [][]uint32{{0, filler}}
	case 3:
		return [][]uint32{{0x7c, 0, 0}, {0, 0, 0}, {0x7c, 0x800000, 0}, {0x7c, 0x100000, 0}}
	}
	return [][]uint32{{0, 0}, {0x4000, 0}, {0x20000, 0}, {0x10000, 0}, {0, 0x7c0000}, {0, 0x7d0000}, {0, 0x7f0000}, {0, 0x200000}}
}

// withOpcode returns an instruction of e's format with the given operand fields.
func withOpcode(e *encoding, opcode uint32, fields []uint32) []uint32 {
	words := slices.Clone(fields)
	words[0] |= e.match
	words[e.opcode.low/32] |= opcode << (e.opcode.low % 32)
	return words
}

// askLLVM returns the names that llvm-mc gives to the opcodes of each format.
func askLLVM(t *testing.T, c chip.Chip) (names [formatCount]map[uint32]string) {
	t.Helper()
	g, ok := generationOf(c)
	require.True(t, ok, c.Name)
	var candidates [][]uint32
	for _, e := range g.encodings {
		names[e.format] = map[uint32]string{}
		for _, fields := range probes(&e) {
			for opcode := range uint32(1) << e.opcode.width {
				candidates = append(candidates, withOpcode(&e, opcode, fields))
			}
		}
	}
	for _, l := range disassemble(t, c.Name, candidates) {
		e := g.encodingOf(l.words[0])
		if e == nil || len(l.words) < e.words || l.text == "v_illegal" {
			continue
		}
		r := reader{Decoder: &Decoder{isa: c.ISA}, Inst: blank(e.format)}
		copy(r.code[:], l.words)
		r.setOpcode(r.bits(e.opcode.low, e.opcode.width))
		if e.format == MTBUF { // its opcode may be in two parts
			e.operands(&r)
		}
		if _, second, dual := strings.Cut(l.text, " :: "); dual {
			l.text = second
		}
		names[e.format][r.opcode] = mnemonic(l.text)
	}
	return names
}

// The routine checks run go generate, and fail if that changes a table. So they need not ask LLVM a second time.
func TestOpcodeTablesMatchLLVM(t *testing.T) {
	if !*update {
		testenv.RequireFull(t)
	}
	for _, processor := range processors {
		t.Run(processor, func(t *testing.T) {
			t.Parallel()
			var table strings.Builder
			table.WriteString("# Code generated by go generate from llvm-mc's answers. DO NOT EDIT.\n")
			for format, names := range askLLVM(t, chip.ByName(processor)) {
				for _, opcode := range slices.Sorted(maps.Keys(names)) {
					fmt.Fprintln(&table, Format(format), opcode, names[opcode])
				}
			}
			path := "opcodes/" + processor + ".txt"
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(table.String()), 0o600))
			}
			committed, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, table.String(), string(committed), "run go generate")
		})
	}
}
