package hal

import (
	"cmp"
	"fmt"
	"strings"
)

// Error describes the fault on one line, with the innermost frame of each site.
// [FaultError.Report] has them all, and is easier to read.
func (e *FaultError) Error() string {
	if e == nil {
		return ErrDeviceLost.Error()
	}
	var b strings.Builder
	b.WriteString(e.headline())
	if place := e.place(); place != "" {
		if e.hasAddress() {
			b.WriteString(" at")
		}
		b.WriteString(" " + place)
	}
	if e.Detail != "" {
		b.WriteString(": " + e.Detail)
	}
	if e.Site != nil {
		b.WriteString("; at " + e.Site.line())
	}
	if e.Earlier != nil {
		b.WriteString("; earlier at " + e.Earlier.line())
	}
	for _, note := range e.notes() {
		b.WriteString("; " + note)
	}
	return b.String()
}

// Report describes the fault for a person, on several lines: what happened, and then each site with its frames.
func (e *FaultError) Report() string {
	if e == nil {
		return e.Error() + "\n"
	}
	var b strings.Builder
	fmt.Fprintln(&b, e.headline())
	for _, line := range []string{e.Detail, e.place()} {
		if line != "" {
			fmt.Fprintf(&b, "  %s\n", line)
		}
	}
	e.Site.report(&b, "at")
	e.Earlier.report(&b, "earlier at")
	if notes := e.notes(); len(notes) > 0 {
		fmt.Fprintf(&b, "\n%s\n", strings.Join(notes, "\n"))
	}
	return b.String()
}

func (e *FaultError) headline() string {
	if e.Check == "" {
		return fmt.Sprintf("%v: %s", e.Unwrap(), e.Kind)
	}
	return fmt.Sprintf("%v: %s (%s)", e.Unwrap(), e.Kind, e.Check)
}

func (e *FaultError) hasAddress() bool {
	return e.Address != 0 || e.Kind == FaultMemory && !e.AddressUnknown
}

// place returns the address and its buffer, as far as they are known.
func (e *FaultError) place() string {
	var parts []string
	if e.hasAddress() {
		parts = append(parts, fmt.Sprintf("address %#x", e.Address))
	}
	if e.Buffer != "" {
		parts = append(parts, "("+e.Buffer+")")
	}
	return strings.Join(parts, " ")
}

// notes says what work the device had.
func (e *FaultError) notes() (notes []string) {
	if len(e.Commands) > 0 {
		notes = append(notes, e.describeCommands())
	}
	if len(e.Kernels) > 0 {
		notes = append(notes, "kernels in flight: "+strings.Join(e.Kernels, ", "))
	}
	return notes
}

func (e *FaultError) describeCommands() string {
	const shown = 4
	var ranges []string
	for _, r := range e.Commands[:min(shown, len(e.Commands))] {
		text := r.First.describe()
		if r.Last != r.First {
			text += " to " + r.Last.describe()
		}
		ranges = append(ranges, text)
	}
	if more := len(e.Commands) - shown; more > 0 {
		ranges = append(ranges, fmt.Sprintf("and %d more ranges", more))
	}
	heading := "in list commands "
	switch only := e.Commands[0]; {
	case e.Site == nil && e.Kind != FaultCheck: // Only the virtual GPU is certain.
		heading = "list commands in flight: "
	case len(e.Commands) == 1 && only.First == only.Last:
		heading = "in list command "
	}
	return heading + strings.Join(ranges, ", ")
}

func (c ListCommand) describe() string {
	if c.Group == "" {
		return fmt.Sprintf("%d (%s)", c.Index, c.Name)
	}
	return fmt.Sprintf("%d (%s, group %q)", c.Index, c.Name, c.Group)
}

func (s *FaultSite) line() string {
	text := fmt.Sprintf("%s%+#x %s, workgroup %v, work-item %v", s.Kernel, s.Offset, s.Instruction, s.Group, s.WorkItem)
	if len(s.Frames) > 0 {
		text += ", in " + s.Frames[0].String()
	}
	return text
}

func (s *FaultSite) report(b *strings.Builder, heading string) {
	if s == nil {
		return
	}
	fmt.Fprintf(b, "\n%s workgroup %v, work-item %v:\n", heading, s.Group, s.WorkItem)
	width := 0
	for _, f := range s.Frames {
		width = max(width, len(f.function()))
	}
	for _, f := range s.Frames {
		fmt.Fprintln(b, strings.TrimRight(fmt.Sprintf("  %-*s  %s", width, f.function(), f.position()), " "))
	}
	fmt.Fprintf(b, "  %s%+#x: %s\n", s.Kernel, s.Offset, s.Instruction)
}

// String returns the frame as in "reduce (sum.hip:12:5)".
func (f SourceFrame) String() string {
	if f.File == "" {
		return f.function()
	}
	return fmt.Sprintf("%s (%s)", f.function(), f.position())
}

func (f SourceFrame) function() string { return cmp.Or(f.Function, "?") }

// position has the form that editors follow.
func (f SourceFrame) position() string {
	switch {
	case f.File == "" || f.Line == 0:
		return f.File
	case f.Column == 0:
		return fmt.Sprintf("%s:%d", f.File, f.Line)
	}
	return fmt.Sprintf("%s:%d:%d", f.File, f.Line, f.Column)
}
