package container

import "github.com/gohal/gohal/internal/base/input"

const (
	// maxItems bounds a file's bundle entries, members, modules and exports together.
	maxItems = 1 << 18
	// maxExportBytes bounds the names and binding flags of a file's exports, which may share their storage.
	maxExportBytes = 64 << 20
	// maxNameBytes bounds the names of a file's entries, which repeat those of their members.
	maxNameBytes = 64 << 20

	maxInflatedSize = 16 << 30 // of one bundle
	// A file's bundles together may inflate to inflatedAllowance plus maxInflationRatio times their size.
	inflatedAllowance = 64 << 20
	maxInflationRatio = 2000
)

// budget adds up what a file asks for, so that a small one cannot take much memory or time.
type budget struct {
	items, exportBytes, nameBytes uint64
	compressed, inflated          uint64
}

func (b *budget) addItems(n int) error {
	b.items += uint64(n)
	return input.Limit("the number of entries in the file", b.items, maxItems)
}

func (b *budget) addExport(size uint64) error {
	b.exportBytes += size
	return input.Limit("the size of all exports", b.exportBytes, maxExportBytes)
}

func (b *budget) addName(name string) error {
	b.nameBytes += uint64(len(name))
	return input.Limit("the length of all entries' names", b.nameBytes, maxNameBytes)
}

func (b *budget) addCompressed(size, inflated uint64) error {
	if err := input.Limit("the decompressed size of the bundle", inflated, maxInflatedSize); err != nil {
		return err
	}
	b.compressed += size
	b.inflated += inflated
	return input.Limit("the decompressed size of the file", b.inflated, inflatedAllowance+maxInflationRatio*b.compressed)
}
