package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/program"
)

// A shell shows no errors while it completes, so what cannot be listed is left out.

// offer returns the words that start with what has been typed. Unlike a file's, they are not paths.
func offer(words []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	// Names come from files, and a tab or a line break would end one early.
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) || printable(word) != word })
	slices.Sort(words)
	return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
}

// completeURI offers the drivers, and their usable devices.
func completeURI(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var uris []string
	for _, name := range driver.Names() {
		// Listing starts a runtime, which is slow, so only a driver that can match is asked.
		if !strings.HasPrefix(name, typed) && !strings.HasPrefix(typed, name) {
			continue
		}
		uris = append(uris, name)
		listings, _ := device.List(cmd.Context(), name)
		for _, l := range listings {
			if l.Problem == nil {
				uris = append(uris, l.URI)
			}
		}
	}
	return offer(uris, typed)
}

// completeQuery offers the names that the chosen device answers.
func (t *tool) completeQuery(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	_ = t.withDevice(cmd.Context(), func(dev *device.Device) error {
		names = dev.QueryNames()
		return nil
	})
	return offer(names, typed)
}

// completeRun offers a file, then its kernels, and then the forms of an argument.
func completeRun(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 1 {
		return completeKernel(cmd, args, typed)
	}
	// With no form to offer, the shell offers files.
	forms, directive := offer([]string{"in:", "inout:", "out:", "expect:", "lds:", "hex:"}, typed)
	if len(args) == 0 || typed == "" || len(forms) == 0 || strings.Contains(typed, ":") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return forms, directive | cobra.ShellCompDirectiveNoSpace
}

// completeKernel offers the kernels of the file that the first argument names.
func completeKernel(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return offerFromFile(args, typed, func(file *executable.Inspection) (names []string) {
		for object := range file.Objects() {
			for i := range object.Kernels {
				if k := &object.Kernels[i]; k.Kind == normalKernel {
					names = append(names, k.Name)
				}
			}
		}
		return names
	})
}

// completeTarget offers the targets of that file.
func completeTarget(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return offerFromFile(args, typed, (*executable.Inspection).Targets)
}

func offerFromFile(args []string, typed string, list func(*executable.Inspection) []string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return offer(nil, typed)
	}
	source, _ := sourceAt(args[0])
	file, err := executable.Inspect(source)
	if err != nil {
		return offer(nil, typed)
	}
	defer func() { _ = file.Close() }() // It was only read.
	return offer(list(file), typed)
}

// completeFunction offers the functions of the last --module.
func (f *moduleFlags) completeFunction(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(f.modules) == 0 {
		return offer(nil, typed)
	}
	description, err := program.Inspect(executable.File(f.modules[len(f.modules)-1]))
	if err != nil {
		return offer(nil, typed)
	}
	var names []string
	for _, function := range description.Functions {
		names = append(names, function.Name)
	}
	return offer(names, typed)
}

// completeFlag says how a flag that cmd has is completed.
func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // It fails only for a flag that does not exist.
}
