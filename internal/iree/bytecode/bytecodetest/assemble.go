package bytecodetest

import (
	"encoding/binary"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/iree/bytecode"
)

const blockMarker = 0x79

var opcodes = sync.OnceValue(func() map[string]bytecode.Opcode {
	byName := map[string]bytecode.Opcode{}
	for o := range 1 << 16 {
		if name := bytecode.Opcode(o).Mnemonic(); name != "" {
			byName[name] = bytecode.Opcode(o)
		}
	}
	return byName
})

// Opcodes returns every opcode, by its mnemonic.
func Opcodes() map[string]bytecode.Opcode { return maps.Clone(opcodes()) }

var tokenSyntax = regexp.MustCompile(`"[^"]*"|\[[^]]*]|\{[^}]*}|[^\s;]+`)

// Assemble encodes a function's code. It knows no layouts, so that it can write wrong code
// too: each token stands for its own bytes, and a result follows the operands as in a file.
//
//	add.i32      an opcode                       7 7:64   a number of 32 bits, or of as many as it says
//	i0 r0 R0     a word, a ref, a moved ref      @0       the ordinal of an import
//	[i0 r1]      a list of registers or counts   "text"   a string
//	{i0 i1}      an edge's pairs of registers    ;        nothing
//	loop: ^loop  a block, and its offset
//
// The first block needs no label.
func Assemble(tb testing.TB, source string) []byte {
	tb.Helper()
	return assemble(tb, source).code
}

func assemble(tb testing.TB, source string) *assembler {
	tb.Helper()
	a := &assembler{tb: tb, code: []byte{blockMarker}, labels: map[string]int{}, uses: map[int]string{}}
	for _, token := range tokenSyntax.FindAllString(source, -1) {
		a.token(token)
	}
	for offset, label := range a.uses {
		require.Contains(tb, a.labels, label)
		binary.LittleEndian.PutUint32(a.code[offset:], uint32(a.labels[label]))
	}
	return a
}

type assembler struct {
	tb     testing.TB
	code   []byte
	labels map[string]int // the offset of each block
	uses   map[int]string // the label whose offset belongs at each offset
}

func (a *assembler) token(token string) {
	if opcode, ok := opcodes()[token]; ok {
		if prefix := byte(opcode >> 8); prefix != 0 {
			a.code = append(a.code, prefix)
		}
		a.code = append(a.code, byte(opcode))
		return
	}
	if label, ok := strings.CutSuffix(token, ":"); ok {
		a.labels[label] = len(a.code)
		a.code = append(a.code, blockMarker)
		return
	}
	switch rest := token[1:]; token[0] {
	case '"':
		a.put(int64(len(rest)-1), 16)
		a.code = append(a.code, rest[:len(rest)-1]...)
	case '[':
		a.list(strings.Fields(rest[:len(rest)-1]), 1)
	case '{':
		a.list(strings.Fields(rest[:len(rest)-1]), 2)
	case '^':
		a.uses[len(a.code)] = rest
		a.put(0, 32)
	case '@':
		a.put(1<<31|a.number(rest), 32)
	case 'i', 'r', 'R':
		a.put(a.register(token), 16)
	default:
		number, bits, hasBits := strings.Cut(token, ":")
		if !hasBits {
			bits = "32"
		}
		a.put(a.number(number), a.number(bits))
	}
}

func (a *assembler) list(fields []string, perItem int) {
	a.put(0, int64(len(a.code)%2*8))
	a.put(int64(len(fields)/perItem), 16)
	for _, field := range fields {
		a.put(a.register(field), 16)
	}
}

func (a *assembler) register(token string) int64 {
	marks := map[byte]int64{'r': 0x8000, 'R': 0xc000}[token[0]]
	return marks | a.number(strings.TrimLeft(token, "irR"))
}

func (a *assembler) number(text string) int64 {
	n, err := strconv.ParseInt(text, 0, 64)
	require.NoError(a.tb, err)
	return n
}

func (a *assembler) put(n, bits int64) {
	a.code = append(a.code, binary.LittleEndian.AppendUint64(nil, uint64(n))[:bits/8]...)
}
