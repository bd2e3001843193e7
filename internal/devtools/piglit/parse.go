package piglit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// file is one program with its cases.
type file struct {
	source string
	flags  []string
	cases  []*testCase
}

// parser reads a configuration: a [config] section, whose launch settings are
// the defaults, and then [test] sections.
type parser struct {
	file
	sourceFile string
	defaults   testCase
	current    *testCase // nil before the first section
}

// parseFile reads a .program_test file, or a .cl file with a /*! !*/ comment.
func parseFile(fsys fs.FS, name string) (*file, error) {
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return nil, err
	}
	p := parser{defaults: testCase{dimensions: 1, global: [3]uint64{1, 1, 1}}}
	config := string(data)
	if path.Ext(name) == ".cl" {
		p.source = config
		_, config, _ = strings.Cut(config, "/*!")
		config, _, _ = strings.Cut(config, "!*/")
	}
	for _, line := range logicalLines(config) {
		if err := p.line(line); err != nil {
			return nil, fmt.Errorf("%s: %.60q: %w", name, line, err)
		}
	}
	if p.sourceFile != "" {
		source, err := fs.ReadFile(fsys, path.Join(path.Dir(name), p.sourceFile))
		if err != nil {
			return nil, err
		}
		p.source = string(source)
	}
	nameCases(p.cases)
	if hasErratum(testName(name)) {
		p.forgive()
	}
	return &p.file, nil
}

// logicalLines drops comments and blank lines, and joins continued lines.
func logicalLines(text string) []string {
	var lines, parts []string
	for line := range strings.Lines(text + "\n\n") {
		line, _, _ = strings.Cut(line, "#")
		line, continued := strings.CutSuffix(strings.TrimSpace(line), `\`)
		parts = append(parts, line)
		if continued {
			continue
		}
		if whole := strings.TrimSpace(strings.Join(parts, " ")); whole != "" {
			lines = append(lines, whole)
		}
		parts = parts[:0]
	}
	return lines
}

// nameCases gives each case the distinct name that its subtest will have.
func nameCases(cases []*testCase) {
	seen := make(map[string]int)
	for _, c := range cases {
		name := strings.Join(strings.Fields(strings.ReplaceAll(cmp.Or(c.name, c.kernel), "/", " ")), "_")
		c.name = name
		if n := seen[name]; n > 0 {
			c.name = fmt.Sprintf("%s#%02d", name, n)
		}
		seen[name]++
	}
}

func (p *parser) line(line string) error {
	switch line {
	case "[config]":
		p.current = &p.defaults
		return nil
	case "[test]":
		c := p.defaults
		p.current, p.cases = &c, append(p.cases, &c)
		return nil
	}
	key, value, ok := strings.Cut(line, ":")
	if !ok || p.current == nil {
		return errors.New("want [config], [test] or a setting inside one")
	}
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	if p.current == &p.defaults {
		return p.configure(key, value)
	}
	return p.current.set(key, value)
}

func (p *parser) configure(key, value string) error {
	switch key {
	case "name", "require_device_extensions", "device_regex":
		// AMD's GPUs meet every demand that piglit makes of a device here.
	case "program_source_file":
		p.sourceFile = value
	case "build_options":
		p.flags = append(p.flags, strings.Fields(value)...)
	case "clc_version_min":
		version, err := strconv.Atoi(value)
		if version >= 20 {
			p.flags = append(p.flags, "-cl-std=CL2.0")
		}
		return err
	case "need_image_support":
		if value == "true" || value == "1" {
			p.defaults.unfit = "it uses images"
		}
	case "arg_in", "arg_out":
		return errors.New("an argument belongs in a [test] section")
	default:
		return p.defaults.set(key, value)
	}
	return nil
}

func (c *testCase) set(key, value string) error {
	var err error
	switch key {
	case "name":
		c.name = value
	case "kernel_name":
		c.kernel = value
	case "dimensions":
		if c.dimensions, err = strconv.Atoi(value); c.dimensions < 1 || c.dimensions > 3 {
			err = errors.New("want 1 to 3")
		}
	case "global_size":
		c.global, err = parseSizes(value)
	case "global_offset":
		c.offset, err = parseSizes(value)
	case "local_size":
		c.local, err = parseSizes(value)
		if max(c.local[0], 1)*max(c.local[1], 1)*max(c.local[2], 1) > maxGroupSize {
			c.unfit = fmt.Sprintf("its workgroup has over %d work-items", maxGroupSize)
		}
	case "arg_in", "arg_out":
		err = c.addArgument(value, key == "arg_out")
	default:
		err = errors.New("unknown setting")
	}
	return err
}

func (c *testCase) addArgument(text string, out bool) error {
	if c.unfit != "" {
		return nil
	}
	a, err := parseArgument(text)
	switch {
	case err != nil:
		return err
	case !out:
		c.in = append(c.in, a)
	case a.Kind == Buffer:
		c.out = append(c.out, a)
	default:
		return errors.New("an output must be a buffer with values")
	}
	return nil
}

// parseSizes reads three numbers, or NULL for zeros.
func parseSizes(text string) ([3]uint64, error) {
	var sizes [3]uint64
	if strings.EqualFold(text, "null") {
		return sizes, nil
	}
	words := strings.Fields(text)
	if len(words) != len(sizes) {
		return sizes, errors.New("want three numbers")
	}
	for i, word := range words {
		var err error
		if sizes[i], err = strconv.ParseUint(word, 0, 32); err != nil {
			return sizes, err
		}
	}
	return sizes, nil
}
