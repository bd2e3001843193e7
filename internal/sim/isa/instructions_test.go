package isa

import (
	"bytes"
	"encoding/hex"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

//go:generate go test -run TestEncodingsMatchLLVM -update

var update = flag.Bool("update", false, "assemble the instruction tests again")

const encodingsFile = "testdata/instructions.hex"

// variant is a target with a wavefront size.
type variant struct {
	name   string
	target string
	lanes  int
}

var variants = []variant{{"gfx90a", "gfx90a", 64}, {"gfx942", "gfx942", 64}, {"gfx1100", "gfx1100", 32}, {"gfx1100w64", "gfx1100", 64}}

// snippet is a line of testdata/instructions.txt, for one variant.
type snippet struct {
	variant
	assembly      string
	before, after []string
}

func snippets(tb testing.TB) (all []snippet) {
	tb.Helper()
	text, err := os.ReadFile("testdata/instructions.txt")
	require.NoError(tb, err)
	groups := map[string]string{"all": "gfx90a gfx942 gfx1100", "gfx9": "gfx90a gfx942"}
	for line := range strings.Lines(string(text)) {
		if line == "\n" || line[0] == '#' {
			continue
		}
		columns := strings.Split(strings.Replace(line, " | | ", " |  | ", 1), " | ")
		require.Len(tb, columns, 4, line)
		for _, v := range variants {
			if v.name == columns[0] || slices.Contains(strings.Fields(groups[columns[0]]), v.name) {
				all = append(all, snippet{v, columns[1], strings.Fields(columns[2]), strings.Fields(columns[3])})
			}
		}
	}
	return all
}

func encodings(tb testing.TB) (all [][]byte) {
	tb.Helper()
	text, err := os.ReadFile(encodingsFile)
	require.NoError(tb, err)
	for line := range strings.FieldsSeq(string(text)) {
		code, err := hex.DecodeString(line)
		require.NoError(tb, err)
		all = append(all, code)
	}
	return all
}

// assemble returns the code of each program, in hexadecimal. llvm-mc knows most of
// gfx9's names on gfx11 too.
func assemble(t *testing.T, v variant, programs []string) []string {
	t.Helper()
	const separator = "s_nop 0x7777"
	source := strings.ReplaceAll(strings.Join(programs, "; s_endpgm;"+separator+";")+"; s_endpgm", ";", "\n")
	if v.target == "gfx942" {
		source = strings.ReplaceAll(source, " glc", " sc0")
	}
	cmd := exec.CommandContext(t.Context(), testenv.LLVM(t, "llvm-mc"), "-arch=amdgcn", "-mcpu="+v.target,
		fmt.Sprintf("-mattr=+wavefrontsize%d", v.lanes), "-show-encoding")
	var complaints bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(source), &complaints
	listing, err := cmd.Output()
	require.NoError(t, err, complaints.String())
	var codes []string
	for program := range strings.SplitSeq(string(listing), separator) {
		_, program, _ = strings.Cut(program, "\n")
		var code strings.Builder
		for _, m := range regexp.MustCompile(`[\[,]0x(\w\w)`).FindAllStringSubmatch(program, -1) {
			code.WriteString(m[1])
		}
		codes = append(codes, code.String())
	}
	return codes
}

func TestEncodingsMatchLLVM(t *testing.T) {
	all := snippets(t)
	lines := make([]string, len(all))
	for _, v := range variants {
		var programs []string
		var indices []int
		for i, s := range all {
			if s.variant != v {
				continue
			}
			if _, code, given := strings.Cut(s.assembly, " = "); given {
				lines[i], s.assembly = code, ""
			}
			programs, indices = append(programs, s.assembly), append(indices, i)
		}
		for i, code := range assemble(t, v, programs) {
			lines[indices[i]] += code + "\n"
		}
	}
	if *update {
		require.NoError(t, os.WriteFile(encodingsFile, []byte(strings.Join(lines, "")), 0o600))
	}
	committed, err := os.ReadFile(encodingsFile)
	require.NoError(t, err)
	require.Equal(t, strings.Join(lines, ""), string(committed), "run go generate")
}

// bare prepares one wave of code that has no code object.
func (g *gpu) bare(lanes int, code []byte) *Launch {
	const entry, lds, private = 256, 1024, 64
	const sixteenRegisters, keepSubnormals, clampNaN, ieee = 1, 0xf << 16, 1 << 21, 1 << 23
	image := g.allocate(entry+len(code), access.PermRead|access.PermExecute)
	copy(image.Data[16:], encode(uint64(entry)))
	copy(image.Data[44:], encode([]uint32{
		3, sixteenRegisters | keepSubnormals | clampNaN | ieee, 1 << usesScratch, uint32(bit(lanes == 32)) << wantsWave32,
	}))
	copy(image.Data[entry:], code)
	s := line(uint32(lanes), uint16(lanes))
	return &Launch{
		Memory: g, Descriptor: image.Addr, Grid: s.grid, Workgroup: s.group, GroupSegmentSize: lds, PrivateSegmentSize: private,
		LDSAperture: 1 << 48, ScratchAperture: 2 << 48, Scratch: g.scratch(private*maxLanes, 1),
	}
}

// startWave returns a wave that is about to run code, with the registers that the snippets expect.
func startWave(tb testing.TB, v variant, code []byte) *wave {
	tb.Helper()
	g := newGPU(v.target)
	d := &dispatch{processor: g.Processor, launch: *g.bare(v.lanes, code), code: newCodeCache()}
	k := d.newWorker()
	tb.Cleanup(k.retire)
	require.Nil(tb, d.prepare(k))
	d.awaitScratch(k)
	k.startGroup(0)
	w, memory := k.waves[0], g.allocate(4096, access.PermRead|access.PermWrite)
	for i := range memory.Data {
		memory.Data[i] = byte(i)
	}
	for i := range uint32(maxLanes) {
		w.v[8][i], w.v[9][i] = 4*i, i
	}
	w.setPair(10, memory.Addr)
	w.setPair(decode.FlatScratch, w.slot)
	return w
}

var assignment = regexp.MustCompile(`^([a-z]+)(\d*)(?:\[(\d+)\])?=(.+?)([HFDL]?)$`)

// cells visits the dwords that an assignment names, with the values that it gives them.
func cells(t *testing.T, w *wave, text string, visit func(cell *uint32, value uint32)) {
	t.Helper()
	m := assignment.FindStringSubmatch(text)
	require.NotNil(t, m, text)
	number, _ := strconv.Atoi(m[2])
	for i, value := range parseValue(t, m[4], m[5]) {
		switch m[1] {
		case "scc":
			scc := uint32(bit(w.scc))
			visit(&scc, value)
		case "v":
			for lane := range w.lanes {
				if m[3] == "" || m[3] == strconv.Itoa(lane) {
					visit(&w.v[number+i][lane], value)
				}
			}
		default:
			visit(&w.s[int(map[string]decode.Operand{"vcc": decode.VCC, "exec": decode.Exec}[m[1]])+number+i], value)
		}
	}
}

func parseValue(t *testing.T, text, suffix string) []uint32 {
	t.Helper()
	if suffix == "" || suffix == "L" {
		n, err := strconv.ParseInt(text, 0, 64)
		require.NoError(t, err)
		return []uint32{uint32(n), uint32(n >> 32)}[:1+len(suffix)]
	}
	x, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err)
	return map[string][]uint32{
		"H": {floats.Half.Encode(x, floats.NearestEven)},
		"F": {math.Float32bits(float32(x))},
		"D": {uint32(math.Float64bits(x)), uint32(math.Float64bits(x) >> 32)},
	}[suffix]
}

func TestInstructions(t *testing.T) {
	all, codes := snippets(t), encodings(t)
	require.Len(t, codes, len(all), "run go generate")
	for i, s := range all {
		t.Run(s.name+"/"+strings.Fields(s.assembly)[0], func(t *testing.T) {
			w := startWave(t, s.variant, codes[i])
			for _, text := range s.before {
				cells(t, w, text, func(cell *uint32, value uint32) { *cell = value })
			}
			require.NotPanics(t, w.runGroup, s.assembly)
			for _, text := range s.after {
				failed := false
				cells(t, w, text, func(cell *uint32, value uint32) {
					failed = failed || !assert.Equal(t, value, *cell, "%s after %s", text, s.assembly)
				})
			}
		})
	}
}

// outOfScope matches the instructions that compilers do not emit for compute kernels.
var outOfScope = regexp.MustCompile(strings.Join([]string{
	`^s_(buffer_|scratch_)?(atomic|store)`, `^s_(scratch_load|atc_probe|dcache_discard)`, // scalar stores
	`^s_(cbranch_(cdbg|join|._fork)|rfe|set(kill|halt|vskip)|endpgm_|sendmsghalt|code_end|subvector|wait_event)`,
	`_format_`, `_gws_`, `^ds_(ordered|bvh|condxchg)`, `_gs_reg_`, `^v_(screen|mullit|interp)`, // graphics
	`^._movrelsd_2`, `^v_(swaprel|mqsad_u32)`,
}, "|"))

func TestEveryOpcodeIsImplementedOrOutOfScope(t *testing.T) {
	for _, target := range chip.All() {
		if target.ISA == nil {
			continue
		}
		table, err := os.ReadFile("decode/opcodes/" + target.ISA.Opcodes + ".txt")
		require.NoError(t, err)
		for _, m := range regexp.MustCompile(`(?m)^(\w+) \d+ (\w+)$`).FindAllStringSubmatch(string(table), -1) {
			in := decode.Inst{Name: m[2], Src: [3]decode.Operand{decode.V0, decode.V0, decode.V0}, Dst: decode.V0}
			for in.Format.String() != m[1] {
				in.Format++
			}
			c := compiler{isa: target.ISA, lanes: 32}
			_, err := c.compile(&in)
			// A message or hardware register of number 0 gives a wrapped error.
			missing := err != nil && err.Error() == errUnsupported.Error()
			assert.Equal(t, outOfScope.MatchString(in.Name), missing, "%s on %v", in.Name, target.Name)
		}
	}
}
