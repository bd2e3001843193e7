package weights

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/gohal/gohal/internal/base/input"
)

// placement is a member of an index's weight_map.
type placement struct{ tensor, shard string }

// readIndex adds the tensors of the shards that a model.safetensors.index.json names.
func (o *opener) readIndex(src *source) error {
	placements, err := o.parseIndex(src)
	if err != nil {
		return err
	}
	shards, index := map[string]*source{}, make(map[string]*source, len(placements))
	for _, p := range placements {
		if shards[p.shard] == nil {
			if shards[p.shard], err = o.openBeside(src, p.shard); err != nil {
				return shardError(p.shard, err)
			}
		}
		if index[p.tensor] != nil {
			return input.Damaged("the index lists the tensor %.200q twice", p.tensor)
		}
		index[p.tensor] = shards[p.shard]
	}
	for _, name := range slices.Sorted(maps.Keys(shards)) {
		if err := o.readShard(shards[name], index); err != nil {
			return shardError(name, err)
		}
	}
	for _, p := range placements {
		if o.file.byName[p.tensor] == nil {
			return input.Damaged("the index puts the tensor %.200q in the shard %.200q, which lacks it", p.tensor, p.shard)
		}
	}
	return nil
}

func (o *opener) readShard(src *source, index map[string]*source) error {
	found, err := sniff(src)
	switch {
	case found == safetensorsFile:
		return o.readSafetensors(src, index)
	case err == nil, errors.Is(err, ErrNotWeights):
		// The index is a file of weights, so this is damage.
		return input.Damaged("its %d bytes are no safetensors file; download it again", src.size)
	}
	return err
}

func shardError(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the shard %.200q is missing; download it beside the index: %w", name, err)
	}
	return fmt.Errorf("the shard %.200q: %w", name, err)
}

func (o *opener) parseIndex(src *source) (placements []placement, err error) {
	size := uint64(src.size)
	if err := cmp.Or(input.Limit("the size of the index", size, maxHeaderBytes), o.text.charge(size)); err != nil {
		return nil, err
	}
	text, err := input.Read(src.reader(), 0, size, "the index")
	if err != nil {
		return nil, err
	}
	d, isIndex := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte(byteOrderMark)))), false
	place := func(tensor string) error {
		var shard string
		if err := d.Decode(&shard); err != nil {
			return fmt.Errorf("the shard of %.200q: %w", tensor, badJSON(err))
		}
		placements = append(placements, placement{tensor, shard})
		return cmp.Or(input.Limit("the length of a path", uint64(len(shard)), maxNameBytes),
			input.Limit("the number of tensors", uint64(len(placements)), maxTensors))
	}
	err = eachMember(d, func(key string) error {
		if key != "weight_map" {
			return badJSON(d.Decode(new(json.RawMessage)))
		}
		isIndex = true
		return eachMember(d, place)
	})
	switch {
	case err == nil && !isIndex, err != nil && !bytes.Contains(text, []byte(`"weight_map"`)):
		return nil, notWeights("it starts like JSON, but lacks the weight_map of an index: %.60q", text)
	case err != nil:
		return nil, err
	}
	return placements, expectEnd(d)
}
