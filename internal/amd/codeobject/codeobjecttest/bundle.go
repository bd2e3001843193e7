package codeobjecttest

import (
	"bytes"
	"compress/zlib"
	"crypto/md5"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

const (
	bundleAlign = 4096
	hostID      = "host-x86_64-unknown-linux--"
)

// File is an entry of a bundle, or a member of a .vmfb.
type File struct {
	Name string
	Data []byte
}

// HIPEntry returns the bundle entry that clang writes for a target.
func HIPEntry(target string, object []byte) File {
	return File{Name: "hipv4-amdgcn-amd-amdhsa--" + target, Data: object}
}

// Bundle returns a plain offload bundle of the entries.
func Bundle(tb testing.TB, entries ...File) []byte {
	tb.Helper()
	table := put(tb, []byte("__CLANG_OFFLOAD_BUNDLE__"), uint64(len(entries)))
	var body []byte
	for _, e := range entries {
		body = pad(body, bundleAlign)
		table = put(tb, table, uint64(bundleAlign+len(body)), uint64(len(e.Data)), uint64(len(e.Name)), []byte(e.Name))
		body = append(body, e.Data...)
	}
	require.LessOrEqual(tb, len(table), bundleAlign, "too many entries")
	return append(pad(table, bundleAlign), body...)
}

// BundleOf returns a plain bundle with an empty host entry, and what build gives for each target.
//
//	BundleOf(t, Saxpy, "gfx11-generic", "gfx1100")
func BundleOf(tb testing.TB, build func(testing.TB, string) []byte, targets ...string) []byte {
	tb.Helper()
	entries := []File{{Name: hostID}}
	for _, target := range targets {
		entries = append(entries, HIPEntry(target, build(tb, target)))
	}
	return Bundle(tb, entries...)
}

// Method is a way to compress a bundle.
type Method uint16

// The methods.
const (
	Zlib Method = iota
	Zstd
)

// Compress returns a plain bundle behind a CCOB header. A version above 3 has the layout of 3.
func Compress(tb testing.TB, bundle []byte, version uint16, method Method) []byte {
	tb.Helper()
	payload, hash := deflate(tb, bundle, method), md5.Sum(bundle)
	header := put(tb, []byte("CCOB"), version, method)
	switch version {
	case 1:
		header = put(tb, header, uint32(len(bundle)))
	case 2:
		header = put(tb, header, uint32(24+len(payload)), uint32(len(bundle)))
	default:
		header = put(tb, header, uint64(32+len(payload)), uint64(len(bundle)))
	}
	return put(tb, header, hash[:8], payload)
}

func deflate(tb testing.TB, data []byte, method Method) []byte {
	tb.Helper()
	if method == Zstd {
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1)) // as LLVM, no checksum
		require.NoError(tb, err)
		return encoder.EncodeAll(data, nil)
	}
	var out bytes.Buffer
	w := zlib.NewWriter(&out)
	_, err := w.Write(data)
	require.NoError(tb, err)
	require.NoError(tb, w.Close())
	return out.Bytes()
}

// MagicInPayload returns a compressed bundle of [Saxpy] whose compressed bytes contain
// "CCOB" before the code, so that a reader that looks for the next magic cuts it short.
func MagicInPayload(tb testing.TB, target string, version uint16, method Method) []byte {
	tb.Helper()
	noise := make([]byte, 384<<10) // blocks that do not compress are stored as they are
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	require.NoError(tb, err)
	copy(noise[len(noise)/2:], "CCOB")
	bundle := Compress(tb, Bundle(tb, File{hostID, noise}, HIPEntry(target, Saxpy(tb, target))), version, method)
	require.Positive(tb, bytes.LastIndex(bundle, []byte("CCOB")), "the magic did not survive compression")
	return bundle
}
