package mlp

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

// tensor is a named array in row-major order.
type tensor struct {
	name   string
	shape  []int
	values []float32
}

func weightName(layer int) string { return fmt.Sprintf("layers.%d.weight", layer) }
func biasName(layer int) string   { return fmt.Sprintf("layers.%d.bias", layer) }

// Save writes the network as safetensors.
func (n *Network) Save(w io.Writer) error {
	var tensors []tensor
	for i, l := range n.layers {
		tensors = append(tensors,
			tensor{weightName(i), []int{l.weight.Rows, l.weight.Cols}, l.weight.Data},
			tensor{biasName(i), []int{len(l.bias)}, l.bias})
	}
	return writeSafetensors(w, tensors)
}

// writeSafetensors writes the length of a JSON header, that header, and the values.
func writeSafetensors(w io.Writer, tensors []tensor) error {
	type record struct {
		Type    string `json:"dtype"`
		Shape   []int  `json:"shape"`
		Offsets [2]int `json:"data_offsets"`
	}
	records := make(map[string]record)
	var values []float32
	for _, t := range tensors {
		start := binary.Size(values)
		values = append(values, t.values...)
		records[t.name] = record{"F32", t.shape, [2]int{start, binary.Size(values)}}
	}
	header, err := json.Marshal(records)
	if err != nil {
		return err
	}
	header = append(header, bytes.Repeat([]byte(" "), -len(header)&7)...) // aligns the values
	if _, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, values)
}
