package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
)

type devicesReport struct {
	Devices []deviceEntry `json:"devices"`
	// Unavailable holds the drivers that list nothing.
	Unavailable []driverProblem `json:"unavailable"`
}

type deviceEntry struct {
	URI           string `json:"uri"`
	Ordinal       int    `json:"ordinal"`
	Name          string `json:"name"`
	Virtual       bool   `json:"virtual"`
	Target        string `json:"target"`
	RealTarget    string `json:"real_target"`
	Node          int    `json:"node"`
	WavefrontSize int    `json:"wavefront_size"`
	ComputeUnits  int    `json:"compute_units"`
	Memory        int64  `json:"memory"`
	Unified       bool   `json:"unified_memory"`
	CarveOut      int64  `json:"carve_out"`
	SharedMemory  int64  `json:"shared_memory"`
	UUID          string `json:"uuid"`
	PCI           string `json:"pci"`
	Problem       string `json:"problem"`
	// Details is there with --verbose.
	Details *deviceDetails `json:"details,omitempty"`
}

type driverProblem struct {
	Driver  string `json:"driver"`
	Problem string `json:"problem"`
}

func (t *tool) devicesCommand() *cobra.Command {
	var verbose bool
	cmd := &cobra.Command{
		Use:     "devices",
		Short:   "List devices",
		Long:    "List the devices of every driver, or of the one that -d names. Those that cannot be used say why.",
		Example: "  halctl devices\n  halctl devices -d amdgpu --verbose",
		Args:    takes(0, 0),
		RunE:    t.action(func(ctx context.Context, _ []string) error { return t.devices(ctx, verbose) }),
	}
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "open each device and print all that is known of it, with the links between GPUs")
	return cmd
}

func (t *tool) devices(ctx context.Context, verbose bool) error {
	report := devicesReport{Devices: []deviceEntry{}, Unavailable: []driverProblem{}}
	var failure error
	if t.chosen() == "" {
		for _, name := range driver.Names() {
			listings, err := device.List(ctx, name)
			if report.add(listings); err != nil {
				report.Unavailable = append(report.Unavailable, driverProblem{name, err.Error()})
			}
		}
	} else {
		listings, err := device.List(ctx, t.uri())
		if err != nil {
			return t.explain(err)
		}
		report.add(listings)
		if !slices.ContainsFunc(listings, func(l hal.Listing) bool { return l.Problem == nil }) {
			failure = t.explain(fmt.Errorf("%s: %w that can be used", t.uri(), hal.ErrNoDevice))
		}
	}
	if verbose {
		if err := report.examine(ctx); err != nil {
			return err
		}
	}
	if t.json {
		return cmp.Or(t.printJSON(report), failure)
	}
	return cmp.Or(t.printDevices(report), t.printDetails(report), failure)
}

func (r *devicesReport) add(listings []hal.Listing) {
	for _, l := range listings {
		g := l.GPU
		r.Devices = append(r.Devices, deviceEntry{
			URI: l.URI, Ordinal: g.Ordinal, Name: g.Name, Virtual: l.Virtual, Target: g.Target, RealTarget: g.RealTarget,
			Node: g.Node, WavefrontSize: g.WavefrontSize, ComputeUnits: g.ComputeUnits,
			Memory: g.Memory, Unified: g.Unified, CarveOut: g.CarveOut, SharedMemory: g.SharedMemory,
			UUID: g.UUID, PCI: g.PCI, Problem: describeProblem(l.Problem),
		})
	}
}

func (t *tool) printDevices(r devicesReport) error {
	var notes []string
	table := newTable(t.stdout)
	fmt.Fprintln(table, "URI\tSTATE\tORDINAL\tNODE\tTARGET\tWAVE\tCUS\tMEMORY\tUUID\tPCI\tNAME")
	for _, d := range r.Devices {
		state, target, ordinal := "ready", cmp.Or(d.Target, "-"), "-"
		if d.Ordinal >= 0 {
			ordinal = strconv.Itoa(d.Ordinal)
		}
		if d.Virtual {
			state = "virtual"
		}
		if d.Problem != "" {
			state = "unusable"
			notes = append(notes, fmt.Sprintf("%s cannot be used: %s", cmp.Or(d.URI, d.PCI, d.Name), d.Problem))
		}
		if d.RealTarget != "" {
			target += " (really " + d.RealTarget + ")"
		}
		if d.CarveOut > 0 {
			notes = append(notes, fmt.Sprintf("%s uses the host's memory: %v set aside, and %v that it may borrow",
				d.URI, bytesize.Size(d.CarveOut), bytesize.Size(d.SharedMemory)))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%d\t%d\t%v\t%s\t%s\t%s\n", cmp.Or(d.URI, "-"), state, ordinal, d.Node, target,
			d.WavefrontSize, d.ComputeUnits, bytesize.Size(d.Memory), cmp.Or(d.UUID, "-"), cmp.Or(d.PCI, "-"), d.Name)
	}
	for _, d := range r.Unavailable {
		notes = append(notes, fmt.Sprintf("%s offers nothing: %s", d.Driver, d.Problem))
	}
	err := table.Flush()
	if len(notes) > 0 {
		fmt.Fprintf(t.stdout, "\n%s\n", strings.Join(notes, "\n"))
	}
	return err
}
