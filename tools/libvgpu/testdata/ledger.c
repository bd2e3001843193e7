// ledger starts HIP, and prints the ledger's length, its first bytes and all of it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int hipInit(unsigned flags);

int main(void) {
  size_t (*vgpu_ledger)(char *, size_t) = dlsym(RTLD_DEFAULT, "vgpu_ledger");
  if (!vgpu_ledger || hipInit(0) || chdir("/")) return 1;
  char start[8] = "xxxxxxx", whole[4096];
  vgpu_ledger(start, 5);
  size_t length = vgpu_ledger(whole, sizeof whole);
  printf("%d %zu %s %s %s\n", vgpu_ledger(NULL, 0) >= length, length, start, start + 5, whole);
  return 0;
}
