package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryCommandIsInTheHelpAndTheManual(t *testing.T) {
	// Cobra may add commands of its own when it first runs.
	root := (&tool{stdout: &output{w: io.Discard, interrupted: t.Context().Err}}).rootCommand()
	root.SetArgs([]string{"--help"})
	require.NoError(t, root.Execute())
	require.NotEmpty(t, root.Commands())

	help := halctl(t, "--help").ok(t)
	table, _, _ := strings.Cut(string(readFile(t, "../../docs/halctl.md")), "\n## ")
	for _, command := range root.Commands() {
		name := command.Name()
		assert.Contains(t, help, "\n  "+name+" ")
		assert.Regexp(t, "\n\\| \\[?`"+name+"[ `]", table, "the manual's table of commands lacks %s", name)

		own := halctl(t, name, "--help").ok(t)
		assert.Contains(t, own, "halctl "+name)
		assert.NotContains(t, own, "-process", "the flags for the tool's own second process stay hidden")
	}
}

func TestCompletionPrintsAScriptForEachShell(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		assert.Contains(t, halctl(t, "completion", shell).ok(t), "# "+shell+" completion")
	}
}
