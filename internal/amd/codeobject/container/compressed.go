package container

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"io"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"github.com/gohal/gohal/internal/base/input"
)

const (
	compressedMagic = "CCOB"

	// The values of llvm::compression::Format.
	methodZlib = 0
	methodZstd = 1
)

// compressedData is a plain bundle behind a CCOB header, or a code object of a kpack archive.
type compressedData struct {
	method  uint16
	payload *io.SectionReader
	size    uint64  // when inflated
	hash    *uint64 // the first half of the inflated bytes' MD5, which only a bundle has

	verified atomic.Bool // the size and the hash were found right
}

// compressedSizes is the part of the header that differs between its versions.
type compressedSizes struct {
	Total, Inflated, Hash uint64
}

// readCompressedBundle adds the entries of the bundle at the start of r, and returns
// its size. It inflates only the table of contents.
func (f *File) readCompressedBundle(r *io.SectionReader) (uint64, error) {
	bundle, total, err := readCompressedHeader(r)
	if err != nil {
		return 0, err
	}
	if err := f.budget.addCompressed(total, bundle.size); err != nil {
		return 0, err
	}
	var stream inflater
	defer stream.close()
	if err := stream.start(bundle); err != nil {
		return 0, err
	}
	items, _, err := readBundleTable(&stream, bundle.size)
	if err != nil {
		return 0, err
	}
	return total, f.addBundle(items, func(item bundleItem) Entry {
		return Entry{Format: CompressedBundle, compressed: bundle, offset: item.offset}
	})
}

func readCompressedHeader(r *io.SectionReader) (*compressedData, uint64, error) {
	header, err := input.Record[struct {
		_               [len(compressedMagic)]byte
		Version, Method uint16
	}](r, 0, "the compressed bundle's header")
	if err != nil {
		return nil, 0, err
	}
	sizes, start, err := readCompressedSizes(r, header.Version)
	if err != nil {
		return nil, 0, err
	}
	if header.Method != methodZlib && header.Method != methodZstd {
		return nil, 0, input.Unsupported("the bundle is compressed by method %d; zlib (0) and zstd (1) are supported", header.Method)
	}
	if header.Version == 1 {
		payload := io.NewSectionReader(r, int64(start), r.Size()-int64(start))
		if sizes.Total, err = measureStream(payload, header.Method, sizes.Inflated); err != nil {
			return nil, 0, err
		}
		sizes.Total += start
	}
	if sizes.Total < start {
		return nil, 0, input.Damaged("the compressed bundle's size of %d bytes is less than its header's", sizes.Total)
	}
	payload, err := input.Slice(r, start, sizes.Total-start, "the compressed data")
	if err != nil {
		return nil, 0, err
	}
	return &compressedData{method: header.Method, payload: payload, size: sizes.Inflated, hash: &sizes.Hash}, sizes.Total, nil
}

// readCompressedSizes also returns the size of the whole header.
func readCompressedSizes(r *io.SectionReader, version uint16) (compressedSizes, uint64, error) {
	const offset, what = 8, "the compressed bundle's header"
	switch version {
	case 1:
		h, err := input.Record[struct {
			Inflated uint32
			Hash     uint64
		}](r, offset, what)
		return compressedSizes{Inflated: uint64(h.Inflated), Hash: h.Hash}, offset + uint64(binary.Size(h)), err
	case 2:
		h, err := input.Record[struct {
			Total, Inflated uint32
			Hash            uint64
		}](r, offset, what)
		return compressedSizes{uint64(h.Total), uint64(h.Inflated), h.Hash}, offset + uint64(binary.Size(h)), err
	case 3:
		h, err := input.Record[compressedSizes](r, offset, what)
		return h, offset + uint64(binary.Size(h)), err
	default:
		return compressedSizes{}, 0, input.Unsupported(
			"the compressed bundle has header version %d, and 1 to 3 are supported; compile it with COMPRESSED_BUNDLE_FORMAT_VERSION=3 or without --offload-compress", version)
	}
}

// measureStream returns the length of the compressed stream at the start of r, which a version 1 header omits.
func measureStream(r *io.SectionReader, method uint16, inflated uint64) (uint64, error) {
	if method == methodZstd {
		return measureZstdFrame(r)
	}
	// Given an io.ByteReader, zlib reads no further than its stream's end.
	buffered := bufio.NewReader(r)
	stream, err := zlib.NewReader(buffered)
	if err != nil {
		return 0, input.Damaged("decompressing the bundle: %w", err)
	}
	if _, err := io.Copy(io.Discard, io.LimitReader(stream, int64(inflated)+1)); err != nil {
		return 0, input.Damaged("decompressing the bundle: %w", err)
	}
	read, err := r.Seek(0, io.SeekCurrent)
	return uint64(read) - uint64(buffered.Buffered()), err
}

// measureZstdFrame walks the block headers of RFC 8878, section 3.1.1.2.
func measureZstdFrame(r *io.SectionReader) (uint64, error) {
	const blockHeaderSize, checksumSize, runLengthBlock = 3, 4, 1
	head, err := input.Head(r, zstd.HeaderMaxSize)
	if err != nil {
		return 0, err
	}
	var frame zstd.Header
	if err := frame.Decode(head); err != nil {
		return 0, input.Damaged("decompressing the bundle: %w", err)
	}
	end := uint64(frame.HeaderSize)
	for last := false; !last; {
		b, err := input.Read(r, end, blockHeaderSize, "a block of compressed data")
		if err != nil {
			return 0, err
		}
		header := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16
		size := header >> 3
		if header>>1&3 == runLengthBlock {
			size = 1
		}
		if last = header&1 != 0; size == 0 && !last { // or a file of zeros would be walked three bytes at a time
			return 0, input.Damaged("the compressed data has an empty block at offset %d", end)
		}
		end += blockHeaderSize + size
	}
	if frame.HasCheckSum {
		end += checksumSize
	}
	return end, nil
}
