// Package ipc hands descriptors to other processes of the same network namespace.
//
// Each offer listens on an abstract Unix socket. Its token holds the socket's name and, since any
// process can list such names, a secret that the taker must present.
package ipc

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gohal/gohal/hal"
)

const (
	magic      = "gohalfd1"
	nameSize   = 16
	secretSize = 16
	tokenSize  = len(magic) + nameSize + secretSize

	// patience bounds the wait for a peer that is stopped, or that says nothing.
	patience = 5 * time.Second
	// acceptPause spaces the attempts of a process that has run out of descriptors.
	acceptPause = 50 * time.Millisecond
)

type token struct{ name, secret []byte }

func parseToken(raw []byte) (token, error) {
	body, ok := strings.CutPrefix(string(raw), magic)
	if !ok || len(raw) != tokenSize {
		return token{}, fmt.Errorf("%w: these %d bytes are not an IPC token", hal.ErrInvalidArgument, len(raw))
	}
	return token{name: []byte(body[:nameSize]), secret: []byte(body[nameSize:])}, nil
}

func (t token) address() *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: "@gohal-" + hex.EncodeToString(t.name)}
}

// Offer gives copies of a descriptor to whoever has its token.
type Offer struct {
	token    token
	file     *os.File
	listener *net.UnixListener
	// withdrawn interrupts the exchanges that running counts.
	withdrawn context.Context
	withdraw  context.CancelFunc
	running   sync.WaitGroup
}

// NewOffer offers fd, which it takes over even if it fails.
func NewOffer(fd int) (*Offer, error) {
	random := make([]byte, nameSize+secretSize)
	_, _ = rand.Read(random) // It never fails.
	o := &Offer{token: token{random[:nameSize], random[nameSize:]}, file: os.NewFile(uintptr(fd), "shared memory")}
	var err error
	if o.listener, err = net.ListenUnix("unix", o.token.address()); err != nil {
		return nil, errors.Join(fmt.Errorf("sharing memory with other processes: %w", err), o.file.Close())
	}
	o.withdrawn, o.withdraw = context.WithCancel(context.Background())
	o.running.Go(func() { o.accept(fd) })
	return o, nil
}

// Token returns what [Fetch] takes.
func (o *Offer) Token() []byte { return slices.Concat([]byte(magic), o.token.name, o.token.secret) }

// Close withdraws the offer and closes its descriptor. Copies that were fetched stay valid.
func (o *Offer) Close() error {
	o.withdraw()
	err := o.listener.Close()
	o.running.Wait()
	return errors.Join(err, o.file.Close())
}

func (o *Offer) accept(fd int) {
	for {
		conn, err := o.listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		default:
			// A failed exchange is for the taker to report.
			o.running.Go(func() { _ = errors.Join(o.serve(conn, fd), conn.Close()) })
		}
	}
}

func (o *Offer) serve(conn *net.UnixConn, fd int) error {
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	defer context.AfterFunc(o.withdrawn, func() { _ = conn.Close() })()
	secret := make([]byte, secretSize)
	if _, err := io.ReadFull(conn, secret); err != nil {
		return err
	}
	if subtle.ConstantTimeCompare(secret, o.token.secret) != 1 {
		return hal.ErrPermission
	}
	return send(conn, fd)
}

// Fetch returns a new descriptor for what a token names. The token may be any bytes.
func Fetch(raw []byte) (int, error) {
	t, err := parseToken(raw)
	if err != nil {
		return -1, err
	}
	fd, err := t.fetch()
	if err != nil {
		return -1, fmt.Errorf("%w: no process gives out the memory of this IPC token; "+
			"its exporter must keep it open, and share this network namespace: %w", hal.ErrNotFound, err)
	}
	return fd, nil
}

func (t token) fetch() (int, error) {
	conn, err := net.DialUnix("unix", nil, t.address())
	if err != nil {
		return -1, err
	}
	defer func() { _ = conn.Close() }() // The answer has come, or there is a better error.
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return -1, err
	}
	if _, err := conn.Write(t.secret); err != nil {
		return -1, err
	}
	return receive(conn)
}
