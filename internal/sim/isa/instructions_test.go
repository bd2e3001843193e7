package isa

import (
	"bytes"
	"encoding/hex"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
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

// variant is a target with a wavefront size.
type variant struct {
	name   string
	target string
	lanes  int
	groups []string // its other names in the test data
}

var variants = []variant{
	{"gfx90a", "gfx90a", 64, []string{"all", "cdna"}},
	{"gfx942", "gfx942", 64, []string{"all", "cdna"}},
	{"gfx950", "gfx950", 64, []string{"all", "cdna"}},
	{"gfx1030", "gfx1030", 32, []string{"all", "rdna"}},
	{"gfx1100", "gfx1100", 32, []string{"all", "rdna", "gfx11"}},
	{"gfx1151", "gfx1151", 32, []string{"all", "rdna", "gfx11"}},
	{"gfx1201", "gfx1201", 32, []string{"all", "rdna"}},
	{"gfx1030w64", "gfx1030", 64, []string{"w64"}},
	{"gfx1100w64", "gfx1100", 64, []string{"w64"}},
	{"gfx1201w64", "gfx1201", 64, []string{"w64"}},
}

// variantsIn returns the variants of a list such as "all -gfx1201".
func variantsIn(tb testing.TB, list string) (chosen []*variant) {
	tb.Helper()
	for word := range strings.FieldsSeq(list) {
		name, without := strings.CutPrefix(word, "-")
		before := len(chosen)
		for i := range variants {
			switch v := &variants[i]; {
			case v.name != name && !slices.Contains(v.groups, name):
			case without:
				chosen = slices.DeleteFunc(chosen, func(other *variant) bool { return other == v })
			default:
				chosen = append(chosen, v)
			}
		}
		require.NotEqual(tb, before, len(chosen), "%q changes nothing in %q", word, list)
	}
	return chosen
}

// snippet is a line of a file in testdata/instructions, for one variant. The README there gives the format.
type snippet struct {
	*variant
	assembly      string
	before, after []string
	code          []byte
}

func snippetFiles(tb testing.TB) []string {
	tb.Helper()
	paths, err := filepath.Glob("testdata/instructions/*.txt")
	require.NoError(tb, err)
	require.NotEmpty(tb, paths)
	return paths
}

func encodingsFile(path string) string { return strings.TrimSuffix(path, ".txt") + ".hex" }

// parseSnippets returns a file's snippets, without their code.
func parseSnippets(tb testing.TB, path string) (all []snippet) {
	tb.Helper()
	text, err := os.ReadFile(path)
	require.NoError(tb, err)
	for line := range strings.Lines(string(text)) {
		if line == "\n" || line[0] == '#' {
			continue
		}
		columns := strings.Split(strings.Replace(line, " | | ", " |  | ", 1), " | ")
		require.Len(tb, columns, 4, line)
		for _, v := range variantsIn(tb, columns[0]) {
			all = append(all, snippet{variant: v, assembly: columns[1], before: strings.Fields(columns[2]), after: strings.Fields(columns[3])})
		}
	}
	return all
}

func readSnippets(tb testing.TB, path string) []snippet {
	tb.Helper()
	text, err := os.ReadFile(encodingsFile(path))
	require.NoError(tb, err)
	all, codes := parseSnippets(tb, path), strings.Fields(string(text))
	require.Len(tb, codes, len(all), "run go generate")
	for i := range all {
		all[i].code, err = hex.DecodeString(codes[i])
		require.NoError(tb, err)
	}
	return all
}

func snippets(tb testing.TB) (all []snippet) {
	tb.Helper()
	for _, path := range snippetFiles(tb) {
		all = append(all, readSnippets(tb, path)...)
	}
	return all
}

var (
	halfRegister = regexp.MustCompile(`\bv\d+\.[lh]\b`)
	encodedByte  = regexp.MustCompile(`[\[,]0x(\w\w)`)
)

// assemble returns the code of each program, in hexadecimal. llvm-mc knows most of gfx9's names on
// later chips too. With true16 it takes halves of registers, as in v0.h, for 16-bit operands.
func assemble(t *testing.T, v *variant, true16 bool, programs []string) []string {
	t.Helper()
	const separator = "s_nop 0x7777"
	source := strings.ReplaceAll(strings.Join(programs, "; s_endpgm;"+separator+";")+"; s_endpgm", ";", "\n")
	if chip.ByName(v.target).ISA.ScopeBits && v.lanes == maxLanes {
		source = strings.ReplaceAll(source, " glc", " sc0")
	}
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "llvm-mc-22"), "-arch=amdgcn", "-mcpu="+v.target,
		fmt.Sprintf("-mattr=+wavefrontsize%d,%sreal-true16", v.lanes, choose(true16, "+", "-")), "-show-encoding")
	var complaints bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(source), &complaints
	listing, err := cmd.Output()
	require.NoError(t, err, "%s: %s", v.name, &complaints)
	var codes []string
	for program := range strings.SplitSeq(string(listing), separator) {
		var code strings.Builder
		if len(codes) > 0 {
			_, program, _ = strings.Cut(program, "\n") // the separator's own encoding
		}
		for line := range strings.Lines(program) {
			_, encoding, _ := strings.Cut(line, "; encoding:")
			for _, m := range encodedByte.FindAllStringSubmatch(encoding, -1) {
				code.WriteString(m[1])
			}
		}
		codes = append(codes, code.String())
	}
	return codes
}

func TestEncodingsMatchLLVM(t *testing.T) {
	type dialect struct {
		*variant
		true16 bool
	}
	for _, path := range snippetFiles(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			all, programs, indices := parseSnippets(t, path), map[dialect][]string{}, map[dialect][]int{}
			for i, s := range all {
				d := dialect{s.variant, halfRegister.MatchString(s.assembly)}
				programs[d], indices[d] = append(programs[d], s.assembly), append(indices[d], i)
			}
			lines := make([]string, len(all))
			for d := range programs {
				for i, code := range assemble(t, d.variant, d.true16, programs[d]) {
					lines[indices[d][i]] = code + "\n"
				}
			}
			if *update {
				require.NoError(t, os.WriteFile(encodingsFile(path), []byte(strings.Join(lines, "")), 0o600))
			}
			committed, err := os.ReadFile(encodingsFile(path))
			require.NoError(t, err)
			require.Equal(t, strings.Join(lines, ""), string(committed), "run go generate")
		})
	}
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
func startWave(tb testing.TB, v *variant, code []byte) *wave {
	tb.Helper()
	g := newGPU(v.target)
	d := &dispatch{processor: g.Processor, launch: *g.bare(v.lanes, code), code: newCodeCache()}
	k := d.newWorker()
	tb.Cleanup(k.retire)
	require.Nil(tb, d.prepare(k))
	require.True(tb, k.occupy())
	k.startGroup(0)
	w, memory := k.waves[0], g.allocate(4096, access.PermRead|access.PermWrite)
	w.startVectors()
	for i := range memory.Data {
		memory.Data[i] = byte(i)
	}
	for i := range uint32(maxLanes) {
		w.V[8][i], w.V[9][i] = 4*i, i
	}
	w.setPair(10, memory.Addr)
	w.setFlatScratch(w.slot)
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
			scc := uint32(bit(w.SCC))
			visit(&scc, value)
		case "v", "a":
			first := choose(m[1] == "a", int(decode.A0-decode.V0), 0)
			for lane := range w.lanes {
				if m[3] == "" || m[3] == strconv.Itoa(lane) {
					visit(&w.V[first+number+i][lane], value)
				}
			}
		default:
			visit(&w.S[int(map[string]decode.Operand{"vcc": decode.VCC, "exec": decode.Exec}[m[1]])+number+i], value)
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

func (s *snippet) run(t *testing.T) {
	w := startWave(t, s.variant, s.code)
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
}

func TestInstructions(t *testing.T) {
	for _, path := range snippetFiles(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			for _, s := range readSnippets(t, path) {
				t.Run(s.name+"/"+strings.Fields(s.assembly)[0], s.run)
			}
		})
	}
}
