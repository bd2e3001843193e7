package amdgpu

import "golang.org/x/sys/unix"

// nap sleeps for the shortest time that Linux grants. [time.Sleep] would take a millisecond.
func nap() {
	_ = unix.Nanosleep(&unix.Timespec{Nsec: 1}, nil) // A signal only makes it shorter.
}
