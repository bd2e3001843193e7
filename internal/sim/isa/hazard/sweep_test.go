package hazard

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// This file checks code without running it, by taking every branch both ways.

// kernel is an entry point into machine code.
type kernel struct {
	name    string
	chip    chip.Chip
	decoder *decode.Decoder
	lanes   int
	code    []uint32
	entry   uint64
}

var decoders = map[string]*decode.Decoder{}

func decoderOf(tb testing.TB, c chip.Chip) *decode.Decoder {
	tb.Helper()
	if decoders[c.Name] == nil {
		d, err := decode.New(c)
		require.NoError(tb, err)
		decoders[c.Name] = d
	}
	return decoders[c.Name]
}

// eachKernel visits the kernels in a file that are for chips which the virtual GPU runs.
func eachKernel(tb testing.TB, data []byte, visit func(*kernel)) {
	tb.Helper()
	file, err := container.OpenBytes(data)
	require.NoError(tb, err)
	for _, entry := range file.Entries {
		c := chip.ByName(string(entry.Target.Processor))
		if c.ISA == nil || c.ISA.Opcodes != c.Name {
			continue
		}
		loaded, err := entry.Load()
		require.NoError(tb, err)
		object, err := codeobject.Parse(loaded.ELF)
		require.NoError(tb, err)
		image, code := make([]byte, object.ImageSize), make([]uint32, object.ImageSize/4)
		require.NoError(tb, object.Layout(image, 0))
		_, err = binary.Decode(image, binary.LittleEndian, code)
		require.NoError(tb, err)
		for _, k := range object.Kernels {
			visit(&kernel{k.Name, c, decoderOf(tb, c), int(k.WavefrontSize), code, k.EntryOffset})
		}
	}
}

// node is a block that ends at its first branch.
type node struct {
	*Block
	last   uint64
	next   []uint64
	calls  bool
	states map[*State]bool // in which it was entered
}

// removed stands in the code for a word that a test has taken out. It is no instruction.
const removed = 0xffffffff

func (k *kernel) node(pc uint64) *node {
	n := &node{Block: NewBlock(k.decoder, k.lanes, Checks), states: map[*State]bool{}}
	for pc/4 < uint64(len(k.code)) {
		if k.code[pc/4] == removed {
			pc += 4
			continue
		}
		in, err := k.decoder.Decode(k.code[pc/4:])
		if err != nil {
			break
		}
		n.Add(&in, pc, k.code[pc/4:][:in.Words])
		n.last, pc = pc, pc+4*uint64(in.Words)
		switch label := pc + 4*uint64(in.Imm); in.Op.Name {
		case "s_endpgm", "s_setpc_b64", "":
		case "s_branch":
			n.next = []uint64{label}
		case "s_cbranch_scc0", "s_cbranch_scc1", "s_cbranch_vccz", "s_cbranch_vccnz", "s_cbranch_execz", "s_cbranch_execnz":
			n.next = []uint64{pc, label}
		case "s_swappc_b64":
			n.next, n.calls = []uint64{pc}, true
		default:
			continue
		}
		break
	}
	return n
}

// sweep returns the findings in a kernel, and its instructions by their addresses. It follows no call.
func (k *kernel) sweep() (findings []*Finding, insts map[uint64]*Inst) {
	const mostVisits = 6 // of one block
	var a Automaton
	nodes, reported := map[uint64]*node{}, map[uint64]bool{}
	insts = map[uint64]*Inst{}
	var visit func(pc uint64, s *State)
	visit = func(pc uint64, s *State) {
		n := nodes[pc]
		if n == nil {
			n = k.node(pc)
			nodes[pc] = n
			for _, in := range n.insts {
				insts[in.PC] = in
			}
		}
		if n.states[s] || len(n.states) == mostVisits {
			return
		}
		n.states[s] = true
		s, finding := a.Step(s, n.Block, Path{Last: n.last})
		if finding != nil && !reported[finding.At.PC] {
			findings, reported[finding.At.PC] = append(findings, finding), true
		}
		if n.calls || finding != nil {
			s = nil
		}
		for _, next := range n.next {
			visit(next, s)
		}
	}
	visit(k.entry, nil)
	return findings, insts
}
