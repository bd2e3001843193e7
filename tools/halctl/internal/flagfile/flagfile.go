// Package flagfile reads the flag files of IREE's tools.
package flagfile

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
)

// maxLine is in bytes. A line may hold a whole tensor.
const maxLine = 64 << 20

// Flag is a line of the form --NAME or --NAME=VALUE.
type Flag struct {
	Name, Value string
	// Place is the file and the line, as in "flags.txt:3".
	Place string
}

// Read returns a file's flags in order. A line that starts with # or // is a comment,
// and double quotes around a value are dropped. A line --flagfile=PATH stands for that
// file's flags. As in IREE, PATH is relative to the working folder, not to the file.
func Read(path string) ([]Flag, error) { return read(path, nil) }

func read(path string, including []os.FileInfo) ([]Flag, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	for _, outer := range including {
		if os.SameFile(outer, info) {
			return nil, fmt.Errorf("%s includes itself", path)
		}
	}
	var flags []Flag
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLine)
	for number := 1; lines.Scan(); number++ {
		line := strings.TrimSpace(lines.Text())
		if line == "" || strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") {
			continue
		}
		place := fmt.Sprintf("%s:%d", path, number)
		line, isFlag := strings.CutPrefix(line, "--")
		if !isFlag {
			return nil, fmt.Errorf("%s: %.40q is neither a flag nor a comment", place, line)
		}
		name, value, _ := strings.Cut(line, "=")
		flag := Flag{Name: strings.TrimSpace(name), Value: Unquote(value), Place: place}
		if flag.Name != "flagfile" {
			flags = append(flags, flag)
			continue
		}
		inner, err := read(flag.Value, append(including, info))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		flags = append(flags, inner...)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("%s has a line of over %d MiB", path, maxLine>>20)
	}
	return flags, lines.Err()
}

// Unquote drops the spaces and then the double quotes around a value. There are no escapes.
func Unquote(value string) string {
	value = strings.TrimSpace(value)
	if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
		return value[1 : len(value)-1]
	}
	return value
}
