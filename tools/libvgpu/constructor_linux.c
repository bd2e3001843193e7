//go:build cgo

#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "_cgo_export.h"

// The process that has the machine. Go does not run in a child that it forks.
static pid_t owner;

// A library's Go initializes itself on a thread of its own, and the program's main would not wait
// for that. A call into Go does.
__attribute__((constructor)) static void start(void) {
  // In a program, such as this package's test, Go starts after the constructors.
  Dl_info self, program;
  if (dladdr(start, &self) && dladdr((void *)getauxval(AT_ENTRY), &program) && self.dli_fbase == program.dli_fbase) return;

  if (!gohalStartVGPU()) _exit(2);
  owner = getpid();
}

__attribute__((destructor)) static void finish(void) {
  if (owner == getpid()) gohalSaveLedger();
}
