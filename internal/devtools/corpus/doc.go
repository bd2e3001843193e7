// Package corpus holds only tests. They load what real compilers emit through the
// public API, run it on the virtual GPU, and compare the results with values from
// elsewhere: piglit, gonum, Random123 and the languages' specifications.
//
// The tests named TestNewest... use the compilers that .ci/newest installs.
package corpus
