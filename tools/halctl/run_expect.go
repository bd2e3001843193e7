package main

import (
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/compare"
	"github.com/gohal/gohal/tools/halctl/internal/element"
	"github.com/gohal/gohal/tools/halctl/internal/kernelarg"
)

// toleranceFlags replace the halves of each type's default tolerance.
type toleranceFlags struct{ absolute, relative boundFlag }

func (f *toleranceFlags) register(cmd *cobra.Command) {
	cmd.Flags().Var(&f.absolute, "atol", "the absolute tolerance of expect:, as in numpy.isclose (default by type)")
	cmd.Flags().Var(&f.relative, "rtol", "the relative tolerance of expect: (default by type)")
}

// check refuses a tolerance that would apply to none of the loaded arguments.
func (f *toleranceFlags) check(args []*kernelarg.Arg) error {
	applies := func(a *kernelarg.Arg) bool { return a.IsCompared() && element.IsInexact(a.Type) }
	if (f.absolute.given || f.relative.given) && !slices.ContainsFunc(args, applies) {
		return errors.New("--atol and --rtol need an expect: of floating-point numbers; integers are compared exactly")
	}
	return nil
}

func (f *toleranceFlags) of(t hal.ElementType) compare.Tolerance {
	tolerance := compare.DefaultTolerance(t)
	return compare.Tolerance{Absolute: f.absolute.or(tolerance.Absolute), Relative: f.relative.or(tolerance.Relative)}
}

// boundFlag is a finite number that is not negative.
type boundFlag struct {
	value float64
	given bool
}

func (f *boundFlag) or(fallback float64) float64 {
	if f.given {
		return f.value
	}
	return fallback
}

func (f *boundFlag) Set(text string) error {
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || v < 0 || math.IsNaN(v) || math.IsInf(v, 0) {
		return errors.New("it takes a number from zero up, such as 1e-3")
	}
	*f = boundFlag{value: v, given: true}
	return nil
}

func (f *boundFlag) String() string { return strconv.FormatFloat(f.value, 'g', -1, 64) }

func (*boundFlag) Type() string { return "NUMBER" }
