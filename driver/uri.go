package driver

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/gohal/gohal/hal"
)

// maxURIBytes leaves room for 64 GPUs by UUID, and options.
const maxURIBytes = 4096

var driverName = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)

// ParseURI parses "driver[://path][?key=value&...]", where a bare colon may
// stand for "://".
//
// The driver and the keys are put in lower case; the path and the values keep
// theirs. Spaces around each part and around the path's comma-separated items
// are dropped, and so is a trailing slash or comma of the path. Nothing is
// unescaped, so "vgpu://gfx90a:xnack+" means what it says.
//
// A malformed URI matches [hal.ErrInvalidArgument], as does one longer than
// 4096 bytes. Whether the driver and the device exist is not checked.
func ParseURI(s string) (hal.URI, error) {
	if len(s) > maxURIBytes {
		return hal.URI{}, fmt.Errorf("%w: device URI %.32q... has %d bytes, and the limit is %d",
			hal.ErrInvalidArgument, s, len(s), maxURIBytes)
	}
	uri, err := parseURI(s)
	if err != nil {
		return hal.URI{}, fmt.Errorf("%w: device URI %q: %w", hal.ErrInvalidArgument, s, err)
	}
	return uri, nil
}

func parseURI(s string) (uri hal.URI, err error) {
	device, query, _ := strings.Cut(s, "?")
	name, path, hasPath := strings.Cut(device, ":")
	if !hasPath {
		name = strings.TrimSuffix(strings.TrimSpace(name), "/")
	}
	uri.Driver = strings.ToLower(strings.TrimSpace(name))
	if !driverName.MatchString(uri.Driver) {
		return uri, errors.New(`it must start with a driver's name, as in "amdgpu", "amdgpu://0" or "vgpu://gfx942?gpus=2"`)
	}
	if uri.Path, err = parsePath(path); err != nil {
		return uri, err
	}
	uri.Options, err = parseOptions(query)
	return uri, err
}

func parsePath(path string) (string, error) {
	path = strings.TrimPrefix(strings.TrimSpace(path), "//")
	if strings.Contains(path, "=") {
		return "", fmt.Errorf("the path %q holds an option; put a '?' before the options", path)
	}
	var items []string
	for item := range strings.SplitSeq(path, ",") {
		items = append(items, strings.TrimSpace(item))
	}
	path = strings.TrimRightFunc(strings.Join(items, ","), func(r rune) bool {
		return r == '/' || r == ',' || unicode.IsSpace(r)
	})
	if strings.HasPrefix(path, ",") || strings.Contains(path, ",,") {
		return "", fmt.Errorf("the list %q has an empty item", path)
	}
	return path, nil
}

// parseOptions returns nil if there are none.
func parseOptions(query string) (map[string]string, error) {
	var options map[string]string
	for option := range strings.SplitSeq(query, "&") {
		if option = strings.TrimSpace(option); option == "" {
			continue
		}
		key, value, _ := strings.Cut(option, "=")
		key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
		switch {
		case key == "":
			return nil, fmt.Errorf("option %q has no name", option)
		case value == "":
			return nil, fmt.Errorf("option %q has no value; write %s=VALUE", key, key)
		case strings.Contains(value, "="):
			return nil, fmt.Errorf("option %q runs into another; separate options with '&'", key)
		case options[key] != "":
			return nil, fmt.Errorf("option %q is given twice", key)
		}
		if options == nil {
			options = map[string]string{}
		}
		options[key] = value
	}
	return options, nil
}

// CheckOptions is how a driver refuses options that it does not know. The
// error names one of them, and matches [hal.ErrInvalidArgument].
func CheckOptions(uri hal.URI, known ...string) error {
	for _, key := range slices.Sorted(maps.Keys(uri.Options)) {
		if slices.Contains(known, key) {
			continue
		}
		takes := "none"
		if len(known) > 0 {
			takes = strings.Join(slices.Sorted(slices.Values(known)), ", ")
		}
		return fmt.Errorf("%w: driver %q has no option %q; it takes %s", hal.ErrInvalidArgument, uri.Driver, key, takes)
	}
	return nil
}
