package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"

	"github.com/gohal/gohal/examples/fashion/internal/mlp"
	"github.com/gohal/gohal/examples/fashion/internal/mnist"
)

const (
	seed        = 1
	hiddenWidth = 64
	epochs      = 6
	firstRate   = 0.2
)

// trainIfMissing trains a network and saves it at path, unless a file is there.
func trainIfMissing(ctx context.Context, out io.Writer, data, path string) error {
	// Creating the file first finds a bad path before the time is spent.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := errors.Join(train(ctx, out, data, file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func train(ctx context.Context, out io.Writer, data string, saved io.Writer) error {
	set, err := mnist.Load(data, mnist.Training)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Training with gonum on %d images\n", set.Len())
	random := rand.New(rand.NewPCG(seed, seed))
	network := mlp.New(random, hiddenWidth)
	for epoch := range epochs {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		loss := network.Train(set, firstRate*float32(epochs-epoch)/epochs, random)
		fmt.Fprintf(out, "Epoch %d of %d: loss %.4f\n", epoch+1, epochs, loss)
	}
	return network.Save(saved)
}
