// Package redact makes programs' output fit to publish.
package redact

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	terminalStyle = regexp.MustCompile("\x1b\\[[0-?]*[ -/]*[@-~]")
	// A program may have been built or installed in another user's folder.
	anyHome = regexp.MustCompile(`(/home/|[/\\]Users[/\\])[\pL\pN_.@-]+`)
	// A GPU's UUID is its serial number. CUDA also takes the start of one.
	uuid = regexp.MustCompile(`(?i)\b(GPU|MIG)-[0-9a-f]{4,}(-[0-9a-f]+)*\b`)
)

// Identity is what would tell whose machine this is.
type Identity struct{ Hosts, Users, Homes []string }

// Current returns the identity of this process, and of the user who ran sudo.
func Current() Identity {
	host, _ := os.Hostname() // What cannot be found out is empty, and is ignored.
	home, _ := os.UserHomeDir()
	short, _, _ := strings.Cut(host, ".")
	id := Identity{Hosts: []string{host, short}, Users: []string{os.Getenv("USER"), os.Getenv("LOGNAME"), os.Getenv("SUDO_USER")}, Homes: []string{home}}
	current, _ := user.Current()
	invoker, _ := user.Lookup(os.Getenv("SUDO_USER"))
	for _, u := range []*user.User{current, invoker} {
		if u != nil {
			id.Users, id.Homes = append(id.Users, u.Username), append(id.Homes, u.HomeDir)
		}
	}
	return id
}

// Redactor removes an identity from text.
type Redactor struct {
	// names holds the keys of replacements, longest first.
	names        []string
	replacements map[string]string
	// uuids numbers those seen, so that GPUs can still be told apart.
	uuids map[string]int
}

// New returns a redactor that replaces id's names where they are whole words. It
// leaves the terms in keep alone, so a host named gpu does not spoil "copy/gpu-to-gpu".
func New(id Identity, keep []string) *Redactor {
	r := &Redactor{replacements: make(map[string]string), uuids: make(map[string]int)}
	for _, host := range id.Hosts {
		r.replacements[host] = "<host>"
	}
	for _, name := range id.Users {
		r.replacements[name] = "<user>"
	}
	for _, home := range id.Homes {
		r.replacements[filepath.Clean(home)] = "<home>"
	}
	maps.DeleteFunc(r.replacements, func(name, _ string) bool { return !strings.ContainsFunc(name, inWord) })
	private := slices.Collect(maps.Keys(r.replacements))
	for _, term := range keep {
		if slices.ContainsFunc(private, func(name string) bool { return strings.Contains(term, name) }) {
			r.replacements[term] = term
		}
	}
	r.names = slices.SortedFunc(maps.Keys(r.replacements), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return r
}

// String returns text without the identity, GPUs' UUIDs, or anything that a terminal would obey.
func (r *Redactor) String(text string) string {
	// Styles go first: one ends in a letter, which would join the name after it.
	text = strings.Map(printable, terminalStyle.ReplaceAllLiteralString(text, ""))
	text = uuid.ReplaceAllStringFunc(text, func(found string) string {
		key := strings.ToLower(found)
		r.uuids[key] = cmp.Or(r.uuids[key], len(r.uuids)+1)
		return fmt.Sprintf("<uuid %d>", r.uuids[key])
	})
	return anyHome.ReplaceAllString(r.replaceNames(text), "$1<user>")
}

func (r *Redactor) replaceNames(text string) string {
	var out strings.Builder
	for at := 0; at < len(text); {
		i := slices.IndexFunc(r.names, func(name string) bool { return isWordAt(text, at, name) })
		if i < 0 {
			out.WriteByte(text[at])
			at++
			continue
		}
		out.WriteString(r.replacements[r.names[i]])
		at += len(r.names[i])
	}
	return out.String()
}

func isWordAt(text string, at int, word string) bool {
	rest, found := strings.CutPrefix(text[at:], word)
	if !found {
		return false
	}
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(rest)
	return !inWord(before) && !inWord(after)
}

func inWord(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }

func printable(c rune) rune {
	if c == '\n' || c == '\t' || unicode.IsGraphic(c) {
		return c
	}
	return utf8.RuneError
}
