package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/gohal/gohal/device"
)

// trace profiles what work does on the device. It prints a summary, and writes
// a trace to path.
func trace(ctx context.Context, out io.Writer, dev *device.Device, path string, work func() error) error {
	if err := dev.StartProfile(); err != nil {
		return err
	}
	workErr := work()
	profile, err := dev.StopProfile(ctx)
	if workErr != nil {
		return workErr
	}
	if err != nil {
		return err
	}
	if err := profile.WriteSummary(out); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(profile.WriteTrace(file), file.Close())
}

// sameFile reports whether two paths lead to one file that exists.
func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
