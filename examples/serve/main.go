// Serve decodes several requests at once with a small language model, as a server would.
//
// One list is replayed for every token, with the position in a scalar slot. The requests
// share the pages that cache a common prefix. One client hangs up, and the rest of its work
// is dropped. Each request is timed on the device, and its logits are checked against gonum.
//
// It uses the device that GOHAL_DEVICE names, or else the machine's AMD GPU. On
// a machine that has none at all, it says so and takes a virtual one.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/amdgpu"
	_ "github.com/gohal/gohal/driver/vgpu"
)

const (
	prefix       = "you are a helpful model. answer briefly: "
	answerTokens = 16
	// tolerance leaves room for sums in float32.
	tolerance = 1e-4
)

// client sends a prompt, and hangs up once it has had enough tokens.
type client struct {
	prompt string
	enough int
}

var clients = []client{{"who are you?", answerTokens}, {"tell me a story.", 4}, {"why?", answerTokens}, {"what's the time?", answerTokens}}

var errHungUp = errors.New("the client hung up")

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "serve:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	dev, err := open(ctx, out)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	tokens, err := encode(prefix)
	if err != nil {
		return err
	}
	m := newModel()
	s, err := newServer(ctx, dev, m, tokens)
	if err != nil {
		return err
	}

	rows, errs := make([]string, len(clients)), make([]error, len(clients))
	var running sync.WaitGroup
	for i, c := range clients {
		running.Go(func() { rows[i], errs[i] = c.ask(ctx, s, m) })
	}
	running.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%v\nPROMPT\tANSWER\tSTEPS\tTIME\tERROR\tEND\n%s", dev, strings.Join(rows, ""))
	fmt.Fprintf(table, "All logits are within %g of gonum's.\n", tolerance)
	return table.Flush()
}

func open(ctx context.Context, out io.Writer) (*device.Device, error) {
	if uri := os.Getenv("GOHAL_DEVICE"); uri != "" {
		return device.Open(ctx, uri)
	}
	dev, err := device.Open(ctx, "amdgpu")
	if !errors.Is(err, amdgpu.ErrAbsent) {
		return dev, err
	}
	fmt.Fprintln(out, "This machine has no AMD GPU, so a virtual one is used.")
	return device.Open(ctx, "vgpu://gfx942")
}

// ask makes the client's request, checks the reply, and returns its row of the table.
func (c client) ask(ctx context.Context, s *server, m *model) (row string, _ error) {
	prompt, err := encode(c.prompt)
	if err != nil {
		return "", err
	}
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	tokens, answer := make(chan uint32), make(chan string, 1)
	go func() {
		var text []byte
		for token := range tokens {
			if text = append(text, alphabet[token]); len(text) == c.enough && c.enough < answerTokens {
				hangUp(errHungUp)
				break
			}
		}
		answer <- string(text)
	}()
	result, err := s.decode(ctx, request{name: c.prompt, prompt: prompt, count: answerTokens, out: tokens})
	close(tokens)
	end := "done"
	if errors.Is(err, errHungUp) {
		end = "cancelled"
	} else if err != nil {
		return "", fmt.Errorf("%q: %w", c.prompt, err)
	}
	worst, err := check(m, result)
	if err != nil {
		return "", fmt.Errorf("%q: %w", c.prompt, err)
	}
	return fmt.Sprintf("%s\t%q\t%d\t%v\t%.1e\t%s\n", c.prompt, <-answer, len(result.logits), result.took.Round(time.Microsecond), worst, end), nil
}

// check compares the logits of every step with gonum's, and returns the largest difference.
func check(m *model, result reply) (worst float64, _ error) {
	for step, got := range result.logits {
		seen := result.tokens[:len(result.tokens)-len(result.logits)+step]
		for token, want := range m.logits(seen) {
			// This is written so that a NaN fails too.
			if worst = max(worst, math.Abs(float64(got[token])-want)); !(worst <= tolerance) {
				return worst, fmt.Errorf("after %d tokens, the logit of token %d is %v, and gonum's is %v", len(seen), token, got[token], want)
			}
		}
	}
	return worst, nil
}
