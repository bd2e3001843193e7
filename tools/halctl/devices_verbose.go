package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
)

// deviceDetails is what only an open device can say.
type deviceDetails struct {
	Driver       string        `json:"driver"`
	Runtime      string        `json:"runtime"`
	FreeMemory   int64         `json:"free_memory"`
	Capabilities []string      `json:"capabilities"`
	Limits       deviceLimits  `json:"limits"`
	Hardware     *hal.Hardware `json:"hardware,omitempty"`
	// Properties holds the driver's own queries.
	Properties map[string]int64 `json:"properties,omitempty"`
}

// deviceLimits is [hal.Limits] with names for JSON.
type deviceLimits struct {
	GroupItems  uint32    `json:"group_items"`
	GroupSize   [3]uint32 `json:"group_size"`
	Groups      [3]uint32 `json:"groups"`
	GridItems   [3]uint64 `json:"grid_items"`
	SharedBytes uint32    `json:"lds_bytes"`
}

// examine opens each usable device in turn for its details. One that fails gets a problem.
func (r *devicesReport) examine(ctx context.Context) error {
	for i := range r.Devices {
		if d := &r.Devices[i]; d.Problem == "" {
			var err error
			d.Details, err = readDetails(ctx, d.URI)
			d.Problem = describeProblem(err)
		}
	}
	return ctx.Err()
}

func readDetails(ctx context.Context, uri string) (*deviceDetails, error) {
	dev, err := device.Open(ctx, uri)
	if err != nil {
		return nil, err
	}
	info := dev.Info()
	d := &deviceDetails{Driver: info.ID, Runtime: info.Runtime, Capabilities: []string{}, Limits: deviceLimits(info.Limits), Properties: info.Properties}
	for _, c := range hal.Capabilities() {
		if dev.Supports(c) {
			d.Capabilities = append(d.Capabilities, c.String())
		}
	}
	if len(info.Hardware) > 0 {
		d.Hardware = &info.Hardware[0]
	}
	d.FreeMemory, err = dev.FreeMemory()
	return d, cmp.Or(err, dev.Close())
}

func (t *tool) printDetails(r devicesReport) error {
	table, linked := newTable(t.stdout), make(map[string][]deviceEntry)
	for _, d := range r.Devices {
		if d.Details == nil {
			continue
		}
		fmt.Fprintf(table, "\n%s: %s\n", d.URI, d.Name)
		d.Details.print(table, &d)
		if d.Details.Hardware != nil {
			linked[d.Details.Driver] = append(linked[d.Details.Driver], d)
		}
	}
	for _, driver := range slices.Sorted(maps.Keys(linked)) {
		printLinks(table, linked[driver])
	}
	return table.Flush()
}

// rows prints the lines of a device's details.
type rows struct{ io.Writer }

// add prints the facts that are known, if any are.
func (r rows) add(label string, facts ...string) {
	if facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }); len(facts) > 0 {
		fmt.Fprintf(r, "  %s\t%s\n", label, strings.Join(facts, ", "))
	}
}

// known formats a figure, unless it is the zero that stands for an unknown one.
func known[T int | bytesize.Size](format string, figure T) string {
	if figure == 0 {
		return ""
	}
	return fmt.Sprintf(format, figure)
}

func (d *deviceDetails) print(w io.Writer, gpu *deviceEntry) {
	r, l := rows{w}, &d.Limits
	r.add("runtime", d.Runtime)
	r.add("memory", fmt.Sprintf("%v free of %v", bytesize.Size(d.FreeMemory), bytesize.Size(gpu.Memory)))
	if d.Hardware != nil {
		r.hardware(d.Hardware, gpu)
	}
	r.add("workgroup", fmt.Sprintf("up to %d work-items", l.GroupItems), "up to "+axes(l.GroupSize)+" along the axes",
		known("%v of LDS", bytesize.Size(l.SharedBytes)))
	r.add("grid", "up to "+axes(l.Groups)+" workgroups", "up to "+axes(l.GridItems)+" work-items")
	r.add("capabilities", d.Capabilities...)
	for _, name := range slices.Sorted(maps.Keys(d.Properties)) {
		r.add("query", fmt.Sprint(name, " = ", d.Properties[name]))
	}
}

func (r rows) hardware(h *hal.Hardware, gpu *deviceEntry) {
	coherent := ""
	if h.CoherentHostAccess {
		coherent = "coherent with the host"
	}
	r.add("memory bus", known("%d bits", h.MemoryBusBits), known("%d MHz", h.MemoryClockMHz), coherent)
	for _, p := range h.Pools {
		r.add("pool", string(p.Kind), bytesize.Size(p.Size).String(), known("granule %v", bytesize.Size(p.Granule)),
			known("recommended %v", bytesize.Size(p.RecommendedGranule)), known("aligned to %v", bytesize.Size(p.Alignment)))
	}
	var caches []string
	for _, c := range h.Caches {
		caches = append(caches, fmt.Sprintf("L%d %v", c.Level, bytesize.Size(c.Size)))
	}
	r.add("caches", append(caches, known("lines of %d B", h.CacheLineBytes))...)
	r.add("NUMA node", fmt.Sprint(h.NUMANode))
	r.add("chip", h.Vendor, known("id %#x", h.ChipID), known("revision %d", h.Revision), known("up to %d MHz", h.ClockMHz),
		known("watch points %d", h.WatchPoints))
	r.add("firmware", known("packet processor %d", h.Firmware), known("DMA engines %d", h.DMAFirmware))
	r.add("ISAs", h.ISAs...)
	r.add("layout", known("XCDs %d", h.XCDs), known("shader engines %d", h.ShaderEngines),
		known("arrays in an engine %d", h.ArraysPerEngine), known("compute units %d", gpu.ComputeUnits))
	r.add("compute unit", known("%d SIMDs", h.SIMDsPerCU), known("%d waves", h.WavesPerCU),
		known("%d work-items", h.WavesPerCU*gpu.WavefrontSize))
}

// printLinks prints how each of a driver's GPUs reaches the memory of each other one.
func printLinks(w io.Writer, gpus []deviceEntry) {
	var ordinals []int
	for _, gpu := range gpus {
		ordinals = append(ordinals, gpu.Ordinal)
	}
	slices.Sort(ordinals)
	if ordinals = slices.Compact(ordinals); len(ordinals) < 2 {
		return
	}
	fmt.Fprint(w, "\nLINKS FROM")
	for _, ordinal := range ordinals {
		fmt.Fprint(w, "\tTO GPU ", ordinal)
	}
	for _, gpu := range gpus {
		fmt.Fprint(w, "\n", gpu.URI)
		for _, ordinal := range ordinals {
			fmt.Fprint(w, "\t", describeLink(&gpu, ordinal))
		}
	}
	fmt.Fprintln(w)
}

func describeLink(from *deviceEntry, to int) string {
	for _, link := range from.Details.Hardware.Links {
		if link.To == to {
			return string(link.Kind) + known(" %d GB/s", int(link.Bandwidth/1e9)) + known(" (distance %d)", link.Distance)
		}
	}
	if from.Ordinal == to {
		return "-"
	}
	return "no access"
}
