// Package release has only tests. They hold the module as a whole to what a
// release promises: its API, its manual, what it links, and how it installs.
package release
