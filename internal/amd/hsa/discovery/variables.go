package discovery

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/target"
)

const (
	maskVariable     = "ROCR_VISIBLE_DEVICES"
	overrideVariable = "HSA_OVERRIDE_GFX_VERSION"
)

// ignoredMasks belong to layers above ROCr, and count the GPUs that it leaves.
var ignoredMasks = []string{"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"}

var (
	// An index is what strtol reads in base 0, and a UUID may be cut short.
	indexPattern = regexp.MustCompile(`^[+-]?(0X[0-9A-F]+|0[0-7]*|[1-9][0-9]*)$`)
	uuidPattern  = regexp.MustCompile(`^GPU-[0-9A-F]{1,16}$`)
	// This is what sscanf reads with "%u.%u.%u": spaces may come before a number, but not after.
	versionPattern  = regexp.MustCompile(`^\s*\+?([0-9]+)\.\s*\+?([0-9]+)\.\s*\+?([0-9]+)$`)
	overridePattern = regexp.MustCompile(`^` + overrideVariable + `(_(0|[1-9][0-9]*))?$`)
)

// variables is an environment, by name.
type variables map[string]string

func readVariables(environ []string) variables {
	env := variables{}
	for _, entry := range slices.Backward(environ) { // getenv finds the first
		if name, value, ok := strings.Cut(entry, "="); ok {
			env[name] = value
		}
	}
	return env
}

// CheckVariables returns an error that names each malformed variable in environ, which is like
// the result of [os.Environ]. ROCr would hide GPUs for such a value, or fail without saying why.
// The error matches [hal.ErrInvalidArgument].
func CheckVariables(environ []string) error { return readVariables(environ).check() }

func (env variables) check() error { return errors.Join(env.problems()...) }

func (env variables) problems() []error {
	var problems []error
	if _, err := parseMask(env[maskVariable]); err != nil {
		problems = append(problems, env.malformed(maskVariable, err,
			"list indices or UUIDs with commas between them, as in 0,2 or GPU-1a2b3c4d5e6f7081, or unset it"))
	}
	for _, name := range env.overrides() {
		if _, err := parseOverride(env[name]); err != nil {
			problems = append(problems, env.malformed(name, err, "write three decimal numbers, as in 10.3.0 for gfx1030, or unset it"))
		}
	}
	return problems
}

func (env variables) malformed(name string, cause error, remedy string) error {
	return &problem{kind: hal.ErrInvalidArgument, subject: env.quote(name), detail: "is malformed", cause: cause, remedy: remedy}
}

func (env variables) quote(name string) string { return fmt.Sprintf("%s=%.200q", name, env[name]) }

// maskEntry is a GPU's index, or the start of its UUID in upper case.
type maskEntry struct {
	text  string
	index int
}

// parseMask returns the entries of ROCR_VISIBLE_DEVICES, up to the first malformed one.
func parseMask(value string) ([]maskEntry, error) {
	if value == "" {
		return nil, nil
	}
	var entries []maskEntry
	for typed := range strings.SplitSeq(strings.TrimSuffix(value, ","), ",") {
		text := strings.ToUpper(strings.Trim(typed, " \t\n\v\f\r"))
		index, err := strconv.ParseInt(text, 0, 32)
		switch {
		case uuidPattern.MatchString(text), err == nil && indexPattern.MatchString(text):
			entries = append(entries, maskEntry{text, int(index)})
		case text == "":
			return entries, fmt.Errorf("entry %d is blank", len(entries)+1)
		default:
			return entries, fmt.Errorf("%.40q is neither an index nor a UUID", typed)
		}
	}
	return entries, nil
}

// find returns the index of the GPU that e names, or else why it names none.
func (e maskEntry) find(gpus []GPU) (index int, why string) {
	if !uuidPattern.MatchString(e.text) {
		if e.index < 0 || e.index >= len(gpus) {
			return 0, fmt.Sprintf("there is no GPU %d among %d", e.index, len(gpus))
		}
		return e.index, ""
	}
	matches := 0
	for i := range gpus {
		if strings.HasPrefix(strings.ToUpper(gpus[i].UUID), e.text) {
			index = i
			matches++
		}
	}
	if matches != 1 {
		return 0, fmt.Sprintf("%d GPUs have a UUID that starts with %s", matches, e.text)
	}
	return index, ""
}

// visible returns the indices of the GPUs that ROCR_VISIBLE_DEVICES chooses. An entry that names
// no GPU, or one that was named before, ends the list, and end then says why.
func (env variables) visible(gpus []GPU) (order []int, end string) {
	value, set := env[maskVariable]
	if !set {
		for i := range gpus {
			order = append(order, i)
		}
		return order, ""
	}
	entries, _ := parseMask(value) // reported by problems
	for _, entry := range entries {
		index, why := entry.find(gpus)
		if why != "" {
			return order, why
		}
		if slices.Contains(order, index) {
			return order, fmt.Sprintf("GPU %d is named twice", index)
		}
		order = append(order, index)
	}
	return order, ""
}

func (m *Machine) maskProblem() error {
	why := m.maskEnd
	if why == "" {
		why = "it is empty"
	}
	return &problem{kind: hal.ErrNoDevice, subject: m.env.quote(maskVariable), detail: "hides every GPU, as " + why,
		remedy: fmt.Sprintf("unset it, or list indices below %d", len(m.Hidden))}
}

// overrides returns the names of the override variables that are set.
func (env variables) overrides() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(env)), func(name string) bool { return !overridePattern.MatchString(name) })
}

// override returns the processor that a node is to pass for, if any, and the variable that says so.
func (env variables) override(node int) (name string, p target.Processor) {
	name = nodeOverride(node)
	if _, set := env[name]; !set {
		name = overrideVariable
	}
	p, _ = parseOverride(env[name]) // reported by problems
	return name, p
}

func nodeOverride(node int) string { return overrideVariable + "_" + strconv.Itoa(node) }

func parseOverride(value string) (target.Processor, error) {
	parts := versionPattern.FindStringSubmatch(value)
	switch {
	case value == "":
		return "", errors.New("it is empty")
	case parts == nil && versionPattern.MatchString(strings.TrimSpace(value)):
		return "", errors.New("it ends in a space")
	case parts == nil:
		return "", errors.New("it is not major.minor.stepping")
	}
	var numbers [3]uint32
	for i := range numbers {
		n, _ := strconv.ParseUint(parts[i+1], 10, 32) // too large a number saturates
		numbers[i] = uint32(n)
	}
	name := chip.ByVersion(chip.Version{Major: numbers[0], Minor: numbers[1], Stepping: numbers[2]}).Name
	if name == "" {
		return "", errors.New("no processor has that version")
	}
	return target.Processor(name), nil
}
