package main

import (
	"context"
	"errors"
	"fmt"
	"path"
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
		Use:   "query [CATEGORY::KEY]...",
		Short: "Print properties of a device",
		Long:  "Print the properties that are named or that match a glob, or all of them. One name alone prints the bare value.",
		Example: "  halctl query\n  halctl query hal.device::gfxip\n  halctl query hal.executable.format::gfx942\n" +
			"  halctl query '*::cache.*' 'hal.gpu.*::memory.free'",
		Args: func(cmd *cobra.Command, args []string) error {
			// A URI here is a forgotten -d.
			if i := slices.IndexFunc(args, func(arg string) bool { return checkURI(arg) == nil }); i >= 0 {
				return takes(0, i)(cmd, args)
			}
			return nil
		},
		ValidArgsFunction: t.completeQuery,
		RunE: t.action(func(ctx context.Context, args []string) error {
			return t.withDevice(ctx, func(dev *device.Device) error { return t.query(dev, args) })
		}),
	}
}

// expand replaces each glob by the names that it matches, and drops repetitions.
func expand(dev *device.Device, asked []string) ([]string, error) {
	if len(asked) == 0 {
		return dev.QueryNames(), nil
	}
	var names []string
	for _, word := range asked {
		matches := []string{word}
		// The device itself answers some names that look like globs, such as hal.device.id::amd*.
		if _, err := dev.Query(word); errors.Is(err, hal.ErrNotFound) && strings.ContainsAny(word, "*?[") {
			if matches, err = matchNames(dev.QueryNames(), word); err != nil {
				return nil, err
			}
		}
		names = append(names, matches...)
	}
	seen := make(map[string]bool)
	return slices.DeleteFunc(names, func(name string) (again bool) {
		again, seen[name] = seen[name], true
		return again
	}), nil
}

func matchNames(names []string, glob string) (matches []string, err error) {
	for _, name := range names {
		matched, err := path.Match(strings.ToLower(strings.TrimSpace(glob)), name)
		if err != nil {
			return nil, usageError{fmt.Errorf("query %q: %w", glob, err)}
		}
		if matched {
			matches = append(matches, name)
		}
	}
	if matches == nil {
		return nil, fmt.Errorf("no name matches %q; 'halctl query' lists the names", glob)
	}
	return matches, nil
}

func (t *tool) query(dev *device.Device, asked []string) error {
	names, err := expand(dev, asked)
	if err != nil {
		return err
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
	case len(asked) == 1 && names[0] == asked[0]:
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
