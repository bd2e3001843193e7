package cts

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
)

// ServePeer is the second process of the cases for sharing memory: see
// [Config.Peer]. It reads one request from in, carries it out on cfg's device,
// and writes the answer to out. The process should then end, and on an error
// print it to standard error and fail.
func ServePeer(ctx context.Context, cfg Config, in io.Reader, out io.Writer) (err error) {
	if in == nil || out == nil {
		return errNilFile
	}
	var lent []export.Descriptor
	if err := json.NewDecoder(in).Decode(&lent); err != nil {
		return fmt.Errorf("reading the suite's request: %w", err)
	}
	d, err := cfg.open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	var seen [][]byte
	if b := attempt(func() { seen = borrow(ctx, d, lent) }); b != nil {
		return errors.New(b.String())
	}
	return json.NewEncoder(out).Encode(seen)
}

// borrow returns the contents of each export, and inverts those that it may write.
// It opens each twice and closes the first, which must leave the memory mapped.
func borrow(ctx context.Context, d *device.Device, lent []export.Descriptor) (seen [][]byte) {
	stream := must(d.NewStream())
	for _, from := range lent {
		first, second := must(d.Import(ctx, from, device.ImportParams{})), must(d.Import(ctx, from, device.ImportParams{}))
		equal("the address of a second import", must(second.Address()), must(first.Address()))
		equal("whether the import is read-only", second.IsReadOnly(), from.ReadOnly)
		ok(first.Close())
		contents := must(device.Download[byte](ctx, d, second))
		if !from.ReadOnly {
			ok(device.Write(ctx, stream, second, inverted(contents)))
			ok(stream.Sync(ctx))
		}
		ok(second.Close())
		seen = append(seen, contents)
	}
	ok(stream.Close())
	return seen
}

// showPeer has a peer borrow the exports, and returns what it saw in them.
func (c *env) showPeer(lent ...export.Descriptor) (seen [][]byte) {
	if c.config.Peer == nil {
		c.note("no peer process is configured, so the handles were opened in this one")
		return borrow(c.ctx, c.dev, lent)
	}
	var complaint bytes.Buffer
	peer := c.config.Peer(c.ctx)
	peer.Stdin, peer.Stderr, peer.WaitDelay = bytes.NewReader(must(json.Marshal(lent))), &complaint, time.Second
	answer, err := peer.Output()
	expect(err == nil, "the peer process failed: %v\n%s", err, &complaint)
	ok(json.Unmarshal(answer, &seen))
	equal("the number of the peer's answers", len(seen), len(lent))
	return seen
}
