package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/profile"
	"github.com/gohal/gohal/tools/halctl/internal/outfile"
)

// trace is the flag --trace. Without a file its methods add nothing to the work.
type trace struct {
	file    string
	profile profile.Profile
}

func (tr *trace) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&tr.file, "trace", "", "save the device's timeline to `FILE` for Perfetto, and print a summary")
}

// plan makes the trace one of the command's outputs.
func (tr *trace) plan(files *outfile.Set) error {
	if tr.file == "" {
		return nil
	}
	return files.Add(tr.file, func(w io.Writer) error { return tr.profile.WriteTrace(w) })
}

// record profiles the device during work.
func (tr *trace) record(ctx context.Context, dev *device.Device, work func() error) (err error) {
	if tr.file == "" {
		return work()
	}
	if err := dev.StartProfile(); err != nil {
		return fmt.Errorf("--trace: %w", err)
	}
	if err := work(); err != nil {
		return err
	}
	tr.profile, err = dev.StopProfile(ctx)
	return err
}

func (tr *trace) summarize(w io.Writer) error {
	if tr.file == "" {
		return nil
	}
	fmt.Fprintf(w, "\nThe trace is in %s.\n", tr.file)
	return tr.profile.WriteSummary(w)
}
