// Search prints the lines of some files that are nearest in meaning to a query.
// It runs the model all-MiniLM-L6-v2, which IREE's compiler builds for the device:
//
//	MINILM=https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main
//	curl -fL --remote-name-all $MINILM/onnx/model.onnx $MINILM/vocab.txt
//	pip install 'iree-base-compiler[onnx]==3.14.0'
//	go run ./tools/halctl compile model.onnx -o model.vmfb
//	go run ./examples/search "something warm for dinner" examples/search/notes.txt
//
// Both commands take the best device at hand: an AMD GPU, an NVIDIA GPU or the CPU.
// GOHAL_DEVICE or --device names another.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
)

type options struct {
	device, model, vocabulary string
	top                       uint
}

func main() {
	var o options
	flag.StringVar(&o.device, "device", os.Getenv("GOHAL_DEVICE"), "run on the device at `URI`, not on the best at hand")
	flag.StringVar(&o.model, "model", "model.vmfb", "the compiled model's `FILE`")
	flag.StringVar(&o.vocabulary, "vocab", "vocab.txt", "the model's vocabulary `FILE`")
	flag.UintVar(&o.top, "top", 3, "print the `N` nearest lines")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: search [FLAG...] QUERY FILE...")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() < 2 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(context.Background(), os.Stdout, o, flag.Arg(0), flag.Args()[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "search:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, o options, query string, paths []string) (err error) {
	if strings.TrimSpace(query) == "" {
		return fmt.Errorf("%w: the query is empty", hal.ErrInvalidArgument)
	}
	lines, err := readLines(paths)
	if err != nil {
		return err
	}
	dev, err := open(ctx, o.device, o.model)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	fmt.Fprintln(out, "Device:", dev)

	m, err := loadModel(ctx, dev, o.model, o.vocabulary)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.close()) }()
	if err := rank(ctx, m, query, lines); err != nil {
		return err
	}
	for _, l := range lines[:min(o.top, uint(len(lines)))] {
		fmt.Fprintf(out, "%6.3f  %s:%d: %s\n", l.score, l.path, l.number, l.text)
	}
	return nil
}

type line struct {
	path   string
	number int
	text   string
	score  float64
}

// readLines returns the lines of the files that are not blank.
func readLines(paths []string) ([]line, error) {
	var lines []line
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for i, text := range strings.Split(string(data), "\n") {
			if text = strings.TrimSpace(text); text != "" {
				lines = append(lines, line{path: path, number: i + 1, text: text})
			}
		}
	}
	if len(lines) == 0 {
		return nil, fmt.Errorf("%w: there is no text in %s", hal.ErrInvalidArgument, strings.Join(paths, ", "))
	}
	return lines, nil
}

// batchSize is how many lines go to the model in one call.
const batchSize = 32

// rank scores the lines against the query, and sorts them with the nearest first.
func rank(ctx context.Context, m *model, query string, lines []line) error {
	target, err := m.embed(ctx, []string{query})
	if err != nil {
		return err
	}
	// A batch is padded to its longest line, so lines of like length go together.
	slices.SortStableFunc(lines, func(a, b line) int { return len(a.text) - len(b.text) })
	for batch := range slices.Chunk(lines, batchSize) {
		texts := make([]string, len(batch))
		for i, l := range batch {
			texts[i] = l.text
		}
		vectors, err := m.embed(ctx, texts)
		if err != nil {
			return err
		}
		for i, v := range vectors {
			batch[i].score = cosine(target[0], v)
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(b.score, a.score) })
	return nil
}
