package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

type queryReport struct {
	Device string           `json:"device"`
	Values map[string]int64 `json:"values"`
}

func (t *tool) queryCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "query [CATEGORY::KEY]",
		Short:   "Print one property of a device, or all of them",
		Example: "  halctl query\n  halctl query hal.device::gfxip\n  halctl query hal.executable.format::gfx942",
		Args:    takes(0, 1),
		RunE: t.action(func(ctx context.Context, args []string) error {
			return t.withDevice(ctx, func(dev *device.Device) error { return t.query(dev, args) })
		}),
	}
}

func (t *tool) query(dev *device.Device, asked []string) error {
	names := asked
	if len(asked) == 0 {
		names = dev.QueryNames()
	}
	report := queryReport{Device: t.uri(), Values: make(map[string]int64)}
	for _, name := range names {
		value, err := dev.Query(name)
		if err != nil {
			return explainQuery(err, name, dev.QueryNames())
		}
		report.Values[name] = value
	}
	switch {
	case t.json:
		return t.printJSON(report)
	case len(asked) == 1:
		fmt.Fprintln(t.stdout, report.Values[asked[0]])
		return nil
	}
	table := newTable(t.stdout)
	fmt.Fprintln(table, "NAME\tVALUE")
	for _, name := range names {
		fmt.Fprintf(table, "%s\t%d\n", name, report.Values[name])
	}
	return table.Flush()
}

func explainQuery(err error, name string, known []string) error {
	if errors.Is(err, hal.ErrNotFound) {
		key := strings.ToLower(name[strings.LastIndexByte(name, ':')+1:])
		similar := slices.DeleteFunc(known, func(k string) bool { return key == "" || !strings.Contains(k, key) })
		if len(similar) > 0 && len(similar) <= 4 {
			err = fmt.Errorf("%w; did you mean %s?", err, strings.Join(similar, " or "))
		} else {
			err = fmt.Errorf("%w; 'halctl query' lists the names", err)
		}
	}
	if !strings.Contains(name, "::") || errors.Is(err, hal.ErrInvalidArgument) {
		return usageError{err}
	}
	return err
}
