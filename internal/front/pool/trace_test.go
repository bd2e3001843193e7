package pool

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
)

// transformer holds the published shape of a decoder-only model, and how it is served.
type transformer struct {
	name                                        string
	layers, hidden, heads, kvWidth, ffn, tokens int64
	batch, maxPrompt                            int64
	seeds                                       uint64
}

var transformers = []transformer{
	{"GPT-2", 12, 768, 12, 768, 3072, 50257, 1, 896, 3},
	{"TinyLlama", 22, 2048, 32, 256, 5632, 32000, 1, 1920, 3},
	{"Llama-2-7B", 32, 4096, 32, 4096, 11008, 32000, 1, 3968, 3},
	{"Llama-2-7B batch 8", 32, 4096, 32, 4096, 11008, 32000, 8, 1920, 3},
	{"Llama-3-8B batch 4", 32, 4096, 32, 1024, 14336, 128256, 4, 1920, 3},
	// Here one tensor of scores is a sixth of the peak, so a single slab of that
	// size too many breaks the bound.
	{"GPT-2 batch 8", 12, 768, 12, 768, 3072, 50257, 8, 896, 16},
}

// tracedModels spares the race detector, which has nothing to find in a trace.
func tracedModels() []transformer {
	if testenv.Race {
		return transformers[:1]
	}
	return transformers
}

// tracer makes the allocations of an eager framework that runs the model in
// half precision: a fresh tensor for each operator's result, attention scores
// in full, and a KV cache that grows by concatenation at every token.
type tracer struct {
	transformer
	t           *testing.T
	pool        *Pool[int]
	inUse, peak int64 // bytes as requested
	allocations int
}

type tensor struct {
	block *Block[int]
	bytes int64
}

func (r *tracer) tensor(shape ...int64) tensor {
	bytes := int64(2)
	for _, n := range shape {
		bytes *= n
	}
	block, err := r.pool.Allocate(bytes, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	r.allocations++
	r.inUse += bytes
	r.peak = max(r.peak, r.inUse)
	return tensor{block, bytes}
}

func (r *tracer) free(tensors ...tensor) {
	for _, x := range tensors {
		if x.block != nil {
			r.pool.Free(x.block)
			r.inUse -= x.bytes
		}
	}
}

func (r *tracer) loadWeights() {
	r.tensor(r.tokens, r.hidden)
	for range r.layers {
		for _, width := range []int64{1, r.hidden, r.kvWidth, r.kvWidth, r.hidden, 1, r.ffn, r.ffn, r.ffn} {
			r.tensor(r.hidden, width)
		}
	}
	r.tensor(r.hidden)
	r.tensor(r.tokens, r.hidden)
}

// forward runs fresh tokens, which bring the context to length.
func (r *tracer) forward(cache []tensor, fresh, length int64) {
	rows := r.batch * fresh
	ids, mask := r.tensor(rows, 4), r.tensor(rows, length)
	x := r.tensor(rows, r.hidden)
	for layer := range r.layers {
		x = r.feedForward(r.attend(x, cache[2*layer:][:2], rows, length), rows)
	}
	normed := r.tensor(rows, r.hidden)
	r.free(x, mask)
	logits := r.tensor(r.batch, r.tokens, 2)
	r.free(normed, ids, logits)
}

func (r *tracer) attend(x tensor, cache []tensor, rows, length int64) tensor {
	normed := r.tensor(rows, r.hidden)
	q, k, v := r.tensor(rows, r.hidden), r.tensor(rows, r.kvWidth), r.tensor(rows, r.kvWidth)
	for i, old := range cache {
		cache[i] = r.tensor(r.batch, length, r.kvWidth)
		r.free(old)
	}
	r.free(k, v)
	scores := r.tensor(r.heads, rows, length)
	weights := r.tensor(r.heads, rows, length)
	r.free(scores)
	mixed := r.tensor(rows, r.hidden)
	r.free(q, weights)
	return r.residual(x, rows, normed, mixed)
}

func (r *tracer) feedForward(x tensor, rows int64) tensor {
	normed := r.tensor(rows, r.hidden)
	gate, up, product := r.tensor(rows, r.ffn), r.tensor(rows, r.ffn), r.tensor(rows, r.ffn)
	r.free(gate, up)
	return r.residual(x, rows, normed, product)
}

// residual projects a sublayer's result and adds it to x.
func (r *tracer) residual(x tensor, rows int64, inputs ...tensor) tensor {
	projected := r.tensor(rows, r.hidden)
	r.free(inputs...)
	sum := r.tensor(rows, r.hidden)
	r.free(x, projected)
	return sum
}

// serve answers requests with prompts and replies of random lengths.
func (r *tracer) serve(seed uint64, requests int) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range requests {
		cache := make([]tensor, 2*r.layers)
		prompt := 1 + random.Int64N(r.maxPrompt)
		r.forward(cache, prompt, prompt)
		for i := range 1 + random.Int64N(128) {
			r.forward(cache, 1, prompt+i+1)
		}
		r.free(cache...)
	}
}

func TestTransformerTraceReservesLittleMoreThanItUses(t *testing.T) {
	for _, model := range tracedModels() {
		for seed := range model.seeds {
			t.Run(fmt.Sprintf("%s/%d", model.name, seed), func(t *testing.T) {
				var m memory
				r := tracer{transformer: model, t: t, pool: New[int](m.grow)}
				r.loadWeights()
				weights, loading := r.inUse, m.grows
				r.serve(seed, 20)

				ratio := float64(m.peak) / float64(r.peak)
				t.Logf("%.3f times a peak of %d MiB, %d of them weights; %d grows to load and %d to serve, for %d allocations",
					ratio, r.peak>>20, weights>>20, loading, m.grows-loading, r.allocations)
				assert.LessOrEqual(t, ratio, 1.15)
				assert.Less(t, m.grows, r.allocations/500)
			})
		}
	}
}

func TestRepeatingWorkloadStopsGrowing(t *testing.T) {
	for _, model := range tracedModels() {
		t.Run(model.name, func(t *testing.T) {
			var m memory
			r := tracer{transformer: model, t: t, pool: New[int](m.grow)}
			r.loadWeights()
			for range 5 {
				r.serve(1, 3)
			}
			settled := m.grows
			for range 5 {
				r.serve(1, 3)
			}
			require.Equal(t, settled, m.grows)
		})
	}
}
