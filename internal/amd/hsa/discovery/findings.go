package discovery

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// Findings reports each thing that the use of a GPU depends on, sound or not.
func (m *Machine) Findings() []hal.Finding {
	r := report{Machine: m}
	r.kernel()
	r.deviceNodes()
	r.gpus()
	r.masks()
	r.overrides()
	r.coreDumps()
	if err := m.Err(); err != nil && m.env.check() == nil {
		r.problem(hal.SeverityProblem, err)
	}
	return r.findings
}

type report struct {
	*Machine
	findings []hal.Finding
}

func (r *report) add(severity hal.Severity, subject, detail, remedy string) {
	f := hal.Finding{Severity: severity, Subject: subject, Detail: detail, Remedy: remedy}
	if !slices.Contains(r.findings, f) {
		r.findings = append(r.findings, f)
	}
}

func (r *report) problem(severity hal.Severity, err error) {
	if p, ok := errors.AsType[*problem](err); ok {
		r.add(severity, p.subject, p.explanation(), p.remedy)
	}
}

func (r *report) kernel() {
	if kind := r.container(); kind != "" {
		r.add(hal.SeverityNote, "container", "this process runs under "+kind+", and has only the devices and groups that it was given", "")
	}
	if !r.driverLoaded {
		return
	}
	detail := "amdgpu is loaded"
	if version := readLine(r.root, "sys/module/amdgpu/version"); version != "" {
		detail = "amdgpu " + version + " is loaded"
	}
	if release := readLine(r.root, "proc/sys/kernel/osrelease"); release != "" {
		detail += " in Linux " + release
	}
	if r.Interface != (Version{}) {
		detail += ", with KFD interface " + r.Interface.String()
	}
	r.add(hal.SeverityOK, "kernel driver", detail, "")
}

func (r *report) deviceNodes() {
	var opened []string
	if r.Interface != (Version{}) {
		opened = append(opened, kfd.DevicePath)
	}
	for _, g := range slices.Concat(r.GPUs, r.Hidden) {
		opened = append(opened, kfd.RenderPath(g.RenderMinor))
	}
	for _, path := range opened {
		if node, err := r.sys.Stat(path); err == nil {
			r.add(hal.SeverityOK, path, fmt.Sprintf("can be opened; it belongs to %s with mode %04o", groupOf(node), uint32(node.Mode)), "")
		}
	}
}

func (r *report) gpus() {
	for _, g := range r.GPUs {
		detail := fmt.Sprintf("%s, %s, node %d at %s, with %d MiB", g.Name, g.Target, g.Node, g.PCI, g.Memory>>20)
		if g.Unified {
			detail += fmt.Sprintf(" of unified memory (%d MiB carved out, %d MiB shared)", g.CarveOut>>20, g.SharedMemory>>20)
		}
		subject := fmt.Sprintf("GPU %d", g.Ordinal)
		r.add(hal.SeverityOK, subject, detail, "")
		if g.Unified && g.Memory < g.SharedMemory {
			r.add(hal.SeverityNote, subject, "this kernel gives device memory from the carve-out alone",
				"use Linux 6.10 or later, or enlarge the carve-out in the firmware's settings")
		}
	}
	for _, g := range r.Unusable {
		severity := hal.SeverityProblem
		if g.node.withheld && len(r.GPUs) > 0 {
			severity = hal.SeverityNote // that is how a job is given its share
		}
		r.problem(severity, g.Err)
	}
	for _, c := range r.cards() {
		if c.driver != "amdgpu" && r.hasGPU() {
			r.problem(hal.SeverityNote, c.problem())
		}
	}
	if r.others > 0 {
		r.add(hal.SeverityNote, "accelerators", fmt.Sprintf("%d of the kernel's nodes are neither CPU nor GPU, as an NPU is; they take no ordinal", r.others), "")
	}
}

func (r *report) masks() {
	for _, err := range r.env.problems() {
		r.problem(hal.SeverityProblem, err)
	}
	if _, set := r.env[maskVariable]; set && len(r.GPUs) > 0 {
		detail := fmt.Sprintf("leaves %d of %d GPUs, which are numbered from 0 in its order", len(r.GPUs), len(r.GPUs)+len(r.Hidden))
		if r.maskEnd != "" {
			detail += "; the rest of it is not read, as " + r.maskEnd
		}
		r.add(hal.SeverityNote, r.env.quote(maskVariable), detail, "unset it to see every GPU")
	}
	for _, name := range ignoredMasks {
		if _, set := r.env[name]; set {
			r.add(hal.SeverityNote, r.env.quote(name), "is ignored, as it belongs to HIP, CUDA or OpenCL",
				"choose GPUs with the device URI, or with "+maskVariable)
		}
	}
}

func (r *report) overrides() {
	for _, name := range r.env.overrides() {
		p, err := parseOverride(r.env[name])
		if err != nil {
			continue
		}
		var changed []string
		remedy := ""
		for _, g := range r.GPUs {
			if g.override != name {
				continue
			}
			changed = append(changed, fmt.Sprintf("GPU %d (node %d, really %s)", g.Ordinal, g.Node, g.RealTarget))
			if p.Chip().Generation != g.Chip.Generation {
				remedy = fmt.Sprintf("code for another generation does not run: unset it, or set %s to the GPU's own version", nodeOverride(g.Node))
			}
		}
		switch {
		case len(changed) > 0:
			r.add(hal.SeverityNote, r.env.quote(name), fmt.Sprintf("makes %s pass for %s", strings.Join(changed, " and "), p), remedy)
		case name == overrideVariable:
			r.add(hal.SeverityNote, r.env.quote(name), "changes no visible GPU", "unset it")
		default:
			r.add(hal.SeverityNote, r.env.quote(name), "changes no visible GPU", "end its name in the GPU's node, not in its ordinal")
		}
	}
}

func (r *report) coreDumps() {
	if limit := r.coreLimit(); limit != "" && limit != "0" && len(r.GPUs) > 0 {
		r.add(hal.SeverityNote, "core dumps",
			fmt.Sprintf("are allowed (bytes: %s), so the ROCr of ROCm 6.2 to 7.1 may write the GPU's memory to gpucore.PID before it reports a trap", limit),
			"unless you want that file, run ulimit -c 0 first, or use ROCm 7.2 or later, or runtime=native")
	}
}
