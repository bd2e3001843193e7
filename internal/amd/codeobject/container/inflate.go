package container

import (
	"compress/zlib"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/base/input"
)

// A decoder's memory is twice its window. LLVM's window is the bundle's size, up to 128 MiB.
const minZstdWindow, maxZstdWindow = 1 << 20, 512 << 20

func (b *compressedData) windowLimit() uint64 {
	return min(max(2*b.size, minZstdWindow), maxZstdWindow)
}

// inflater streams compressed bundles, none of which need fit in memory. It keeps its
// place, so that taking a bundle's entries in order inflates it twice at most.
type inflater struct {
	bundle *compressedData
	stream io.ReadCloser
	offset uint64
}

// start goes to the beginning of a bundle.
func (z *inflater) start(bundle *compressedData) error {
	z.close()
	stream, err := bundle.open()
	if err != nil {
		return input.Damaged("decompressing: %w", err)
	}
	z.bundle, z.stream = bundle, stream
	return nil
}

func (b *compressedData) open() (io.ReadCloser, error) {
	payload := io.NewSectionReader(b.payload, 0, b.payload.Size())
	if b.method == methodZlib {
		return zlib.NewReader(payload)
	}
	// In its low-memory mode the decoder moves the whole window for each MiB that it yields.
	decoder, err := zstd.NewReader(payload,
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false), zstd.WithDecoderMaxWindow(b.windowLimit()))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

func (z *inflater) close() {
	if z.stream != nil {
		_ = z.stream.Close() // It only repeats the error of an earlier Read.
	}
	*z = inflater{}
}

// Read reads the inflated bundle. An end before the header's size is an error.
func (z *inflater) Read(p []byte) (int, error) {
	n, err := z.stream.Read(p)
	z.offset += uint64(n)
	switch {
	case errors.Is(err, io.EOF) && z.offset == z.bundle.size:
		return n, io.EOF
	case errors.Is(err, io.EOF), z.offset > z.bundle.size:
		return n, input.Damaged("the data does not decompress to the %d bytes stated", z.bundle.size)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return n, fmt.Errorf("%w: decompressing needs a window over the limit of %d bytes", hal.ErrOutOfRange, z.bundle.windowLimit())
	case err != nil:
		return n, input.Damaged("decompressing: %w", err)
	default:
		return n, nil
	}
}

// extract returns size bytes at offset in a bundle. The first use of a bundle checks
// its hash, since LLVM's zstd streams have no checksum; only then is its size believed.
func (z *inflater) extract(bundle *compressedData, offset, size uint64) ([]byte, error) {
	if !bundle.verified.Load() {
		if err := z.verify(bundle); err != nil {
			return nil, err
		}
	}
	if z.bundle != bundle || z.offset > offset {
		if err := z.start(bundle); err != nil {
			return nil, err
		}
	}
	if _, err := io.CopyN(io.Discard, z, int64(offset-z.offset)); err != nil {
		return nil, err
	}
	data, err := hostmem.Make[byte](size)
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(z, data); err != nil {
		return nil, err
	}
	return data, nil
}

func (z *inflater) verify(bundle *compressedData) error {
	if err := z.start(bundle); err != nil {
		return err
	}
	digest := md5.New()
	if _, err := io.Copy(digest, z); err != nil {
		return err
	}
	if hash := binary.LittleEndian.Uint64(digest.Sum(nil)); bundle.hash != nil && hash != *bundle.hash {
		return input.Damaged("the decompressed bundle has hash %#x, and its header says %#x", hash, *bundle.hash)
	}
	bundle.verified.Store(true)
	return nil
}
