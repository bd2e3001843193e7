package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"

	"github.com/gohal/gohal/hal"
)

// config is the part of Hugging Face's config.json that bears on a layer.
type config struct {
	ModelType     string  `json:"model_type"`
	Activation    string  `json:"hidden_act"`
	AttentionBias bool    `json:"attention_bias"`
	MLPBias       bool    `json:"mlp_bias"`
	Vocabulary    int     `json:"vocab_size"`
	Hidden        int     `json:"hidden_size"`
	Intermediate  int     `json:"intermediate_size"`
	Heads         int     `json:"num_attention_heads"`
	KVHeads       int     `json:"num_key_value_heads"`
	HeadDim       int     `json:"head_dim"`
	Epsilon       float32 `json:"rms_norm_eps"`

	Rope struct {
		Type  string  `json:"rope_type"`
		Theta float64 `json:"rope_theta"`
	} `json:"rope_parameters"`
	// Before version 5, transformers wrote these instead.
	RopeTheta   float64   `json:"rope_theta"`
	RopeScaling *struct{} `json:"rope_scaling"`
}

// readConfig fills in Hugging Face's defaults, and refuses what the layer does not compute.
func readConfig(path string) (config, error) {
	c := config{Activation: "silu", Epsilon: 1e-6}
	data, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	if err := json.Unmarshal(data, &c); err != nil {
		return c, fmt.Errorf("%w: %s: %w", hal.ErrMalformed, path, err)
	}
	c.KVHeads = cmp.Or(c.KVHeads, c.Heads)
	c.HeadDim = cmp.Or(c.HeadDim, c.Hidden/max(c.Heads, 1))
	c.Rope.Theta = cmp.Or(c.Rope.Theta, c.RopeTheta, 10_000)

	switch {
	case c.ModelType != "llama" || c.Activation != "silu":
		return c, fmt.Errorf("%w: the model is %q with %q, not llama with silu", hal.ErrUnsupported, c.ModelType, c.Activation)
	case c.AttentionBias || c.MLPBias:
		return c, fmt.Errorf("%w: the model has biases", hal.ErrUnsupported)
	case c.RopeScaling != nil || cmp.Or(c.Rope.Type, "default") != "default":
		return c, fmt.Errorf("%w: the model has RoPE scaling", hal.ErrUnsupported)
	case min(c.Hidden, c.Intermediate, c.Heads, c.KVHeads, c.HeadDim) <= 0 || c.Rope.Theta < 0 || c.Epsilon < 0:
		return c, fmt.Errorf("%w: %s lacks a size, or has a negative number", hal.ErrMalformed, path)
	case c.Heads%c.KVHeads != 0:
		return c, fmt.Errorf("%w: %d heads cannot share %d key/value heads evenly", hal.ErrMalformed, c.Heads, c.KVHeads)
	}
	return c, nil
}

// The names of the weights.
const (
	embeddings = "model.embed_tokens.weight"
	inputNorm  = "model.layers.0.input_layernorm.weight"
	qProj      = "model.layers.0.self_attn.q_proj.weight"
	kProj      = "model.layers.0.self_attn.k_proj.weight"
	vProj      = "model.layers.0.self_attn.v_proj.weight"
	oProj      = "model.layers.0.self_attn.o_proj.weight"
	mlpNorm    = "model.layers.0.post_attention_layernorm.weight"
	gateProj   = "model.layers.0.mlp.gate_proj.weight"
	upProj     = "model.layers.0.mlp.up_proj.weight"
	downProj   = "model.layers.0.mlp.down_proj.weight"
)

// shapes returns the shape that each weight must have.
func (c config) shapes() map[string][]int {
	return map[string][]int{
		embeddings: {c.Vocabulary, c.Hidden},
		inputNorm:  {c.Hidden},
		qProj:      {c.Heads * c.HeadDim, c.Hidden},
		kProj:      {c.KVHeads * c.HeadDim, c.Hidden},
		vProj:      {c.KVHeads * c.HeadDim, c.Hidden},
		oProj:      {c.Hidden, c.Heads * c.HeadDim},
		mlpNorm:    {c.Hidden},
		gateProj:   {c.Intermediate, c.Hidden},
		upProj:     {c.Intermediate, c.Hidden},
		downProj:   {c.Hidden, c.Intermediate},
	}
}

// rotations returns RoPE's cosines and sines, for each token and each pair of a head's features.
func (c config) rotations(tokens int) (cos, sin []float32) {
	for token := range tokens {
		for pair := range c.HeadDim / 2 {
			angle := float64(token) / math.Pow(c.Rope.Theta, float64(2*pair)/float64(c.HeadDim))
			cos, sin = append(cos, float32(math.Cos(angle))), append(sin, float32(math.Sin(angle)))
		}
	}
	return cos, sin
}
