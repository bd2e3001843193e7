package ipc

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

func send(conn *net.UnixConn, fd int) error {
	_, _, err := conn.WriteMsgUnix([]byte{0}, unix.UnixRights(fd), nil)
	return err
}

func receive(conn *net.UnixConn) (int, error) {
	// Without padding there is room for one descriptor, and the kernel drops any others.
	control := make([]byte, unix.CmsgLen(4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return -1, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) == 0 {
		return -1, errors.Join(errNoDescriptor, err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return -1, errors.Join(errNoDescriptor, err)
	}
	return fds[0], nil
}

var errNoDescriptor = errors.New("the answer holds no descriptor")
