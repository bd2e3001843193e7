// Preloaded beside libvgpu, this prints the ledger whenever the program reads its own CPU time.
// iree-benchmark-module does that whenever it starts or stops the timer of a repetition.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
  if (clock == CLOCK_PROCESS_CPUTIME_ID) {
    size_t (*read_ledger)(char *, size_t) = dlsym(RTLD_DEFAULT, "vgpu_ledger");
    char text[4096];
    if (read_ledger && read_ledger(text, sizeof text)) printf("\nledger %s\n", text);
  }
  return syscall(SYS_clock_gettime, clock, time);
}
