//go:build !linux

package ipc

import (
	"errors"
	"net"
)

func send(*net.UnixConn, int) error { return errors.ErrUnsupported }

func receive(*net.UnixConn) (int, error) { return -1, errors.ErrUnsupported }
