package weights

import "github.com/gohal/gohal/internal/base/input"

// The limits of docs/limits.md. The largest public models have a few hundred
// shards, some 200,000 tensors and an index of 20 MB.
const (
	maxHeaderBytes  = 100_000_000 // of a safetensors header, as in its own library, and of an index
	maxTextBytes    = 256 << 20   // of all the headers, names and descriptions of a model
	maxTensors      = 1 << 20
	maxNameBytes    = 4096
	maxRank         = 64
	maxMetadataKeys = 1 << 16
	maxFiles        = 4096
	maxArchives     = 1 << 16 // linked in one .irpa
	maxTotalBytes   = 1 << 50
)

// budget bounds a sum over all the files of a model.
type budget struct {
	what        string
	used, limit uint64
}

func (b *budget) charge(n uint64) error {
	if err := input.Limit(b.what, n, b.limit); err != nil {
		return err // The sum might overflow.
	}
	b.used += n
	return input.Limit(b.what, b.used, b.limit)
}
