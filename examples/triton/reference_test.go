//go:build linux

package main

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gohal/gohal/buffer"
)

// The sizes of a random model. The widths are no multiples of a tile, and the
// hidden one takes two blocks. Epsilon is large enough to matter.
const (
	vocabulary, hidden, intermediate = 50, 272, 304
	theta, epsilon                   = 500, 0.25
)

// model is a random Llama of one layer. It shares no code with the program.
type model struct {
	heads, kvHeads, headDim int
	// weights holds values that bf16 has, and a vector as one row.
	weights map[string]*mat.Dense
}

func layer0(name string) string { return "model.layers.0." + name + ".weight" }

func randomModel(heads, kvHeads, headDim int) model {
	random := rand.New(rand.NewPCG(1, 2))
	normal := func(rows, columns int, mean, deviation float64) *mat.Dense {
		m := mat.NewDense(rows, columns, nil)
		m.Apply(func(int, int, float64) float64 {
			return float64(buffer.BFloat16From(float32(mean + deviation*random.NormFloat64())).Float32())
		}, m)
		return m
	}
	projection := func(outputs, inputs int) *mat.Dense { return normal(outputs, inputs, 0, 1/math.Sqrt(float64(inputs))) }
	return model{heads, kvHeads, headDim, map[string]*mat.Dense{
		"model.embed_tokens.weight":        normal(vocabulary, hidden, 0, 1),
		layer0("input_layernorm"):          normal(1, hidden, 1.5, 0.3),
		layer0("self_attn.q_proj"):         projection(heads*headDim, hidden),
		layer0("self_attn.k_proj"):         projection(kvHeads*headDim, hidden),
		layer0("self_attn.v_proj"):         projection(kvHeads*headDim, hidden),
		layer0("self_attn.o_proj"):         projection(hidden, heads*headDim),
		layer0("post_attention_layernorm"): normal(1, hidden, 1, 0.3),
		layer0("mlp.gate_proj"):            projection(intermediate, hidden),
		layer0("mlp.up_proj"):              projection(intermediate, hidden),
		layer0("mlp.down_proj"):            projection(hidden, intermediate),
	}}
}

type object = map[string]any

// save writes the model to a new folder, with changes to its config.json.
func (m model) save(t *testing.T, changes object) string {
	t.Helper()
	settings := object{
		"model_type": "llama", "vocab_size": vocabulary, "hidden_size": hidden, "intermediate_size": intermediate,
		"num_attention_heads": m.heads, "num_key_value_heads": m.kvHeads, "head_dim": m.headDim,
		"rms_norm_eps": epsilon, "rope_theta": theta, "rope_scaling": nil,
	}
	maps.Copy(settings, changes)

	var data []byte
	tensors := object{}
	for name, w := range m.weights {
		start := len(data)
		for _, value := range w.RawMatrix().Data {
			data = binary.LittleEndian.AppendUint16(data, uint16(math.Float32bits(float32(value))>>16))
		}
		shape := []int{w.RawMatrix().Rows, w.RawMatrix().Cols}
		if strings.Contains(name, "norm") {
			shape = shape[1:]
		}
		tensors[name] = object{"dtype": "BF16", "shape": shape, "data_offsets": []int{start, len(data)}}
	}
	header, folder := marshal(t, tensors), t.TempDir()
	file := slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header, data)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "model.safetensors"), file, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "config.json"), marshal(t, settings), 0o600))
	return folder
}

func marshal(t *testing.T, o object) []byte {
	t.Helper()
	text, err := json.Marshal(o)
	require.NoError(t, err)
	return text
}

// forward computes the layer in float64.
func (m model) forward(ids []int) []float64 {
	x := mat.NewDense(len(ids), hidden, nil)
	for i, id := range ids {
		x.SetRow(i, m.weights["model.embed_tokens.weight"].RawRowView(id))
	}
	h := m.rmsnorm(x, "input_layernorm")
	q, k, v := m.linear(h, "self_attn.q_proj"), m.linear(h, "self_attn.k_proj"), m.linear(h, "self_attn.v_proj")
	x.Add(x, m.linear(m.attention(m.rope(q), m.rope(k), v), "self_attn.o_proj"))

	h = m.rmsnorm(x, "post_attention_layernorm")
	gate, up := m.linear(h, "mlp.gate_proj"), m.linear(h, "mlp.up_proj")
	gate.Apply(func(i, j int, g float64) float64 { return g / (1 + math.Exp(-g)) * up.At(i, j) }, gate)
	x.Add(x, m.linear(gate, "mlp.down_proj"))
	return x.RawMatrix().Data
}

func (m model) rmsnorm(x *mat.Dense, name string) *mat.Dense {
	y := mat.DenseCopyOf(x)
	for row := range slices.Chunk(y.RawMatrix().Data, hidden) {
		floats.Scale(1/math.Sqrt(floats.Dot(row, row)/hidden+epsilon), row)
		floats.Mul(row, m.weights[layer0(name)].RawRowView(0))
	}
	return y
}

func (m model) linear(x *mat.Dense, name string) *mat.Dense {
	var y mat.Dense
	y.Mul(x, m.weights[layer0(name)].T())
	return &y
}

// rope takes the two halves of a head as the real and imaginary parts of numbers to turn.
func (m model) rope(x *mat.Dense) *mat.Dense {
	half := m.headDim / 2
	for token := range x.RawMatrix().Rows {
		for head := range slices.Chunk(x.RawRowView(token), m.headDim) {
			for i := range half {
				z := complex(head[i], head[half+i]) * cmplx.Rect(1, float64(token)*math.Pow(theta, -float64(i)/float64(half)))
				head[i], head[half+i] = real(z), imag(z)
			}
		}
	}
	return x
}

func (m model) attention(q, k, v *mat.Dense) *mat.Dense {
	tokens, width := q.Dims()
	y := mat.NewDense(tokens, width, nil)
	part := func(x *mat.Dense, token, head int) []float64 { return x.RawRowView(token)[head*m.headDim:][:m.headDim] }
	for token := range tokens {
		for head := range m.heads {
			kvHead := head * m.kvHeads / m.heads
			scores := make([]float64, token+1)
			for seen := range scores {
				scores[seen] = floats.Dot(part(q, token, head), part(k, seen, kvHead)) / math.Sqrt(float64(m.headDim))
			}
			norm := floats.LogSumExp(scores)
			for seen, score := range scores {
				floats.AddScaled(part(y, token, head), math.Exp(score-norm), part(v, seen, kvHead))
			}
		}
	}
	return y
}
