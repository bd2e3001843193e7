// The vendor's library is opened at run time, so that building the programs here needs no toolkit.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static void die(const char *what, const char *why) {
  fprintf(stderr, "%s: %s\n", what, why);
  exit(1);
}

static void *library;

static void open_library(const char *name) {
  if (!(library = dlopen(name, RTLD_NOW))) die(name, dlerror());
}

// CALL calls one of the library's functions, with the types of the arguments that
// are given, and ends the program unless it returns 0.
#define CALL(name, ...)                                                       \
  do {                                                                        \
    static int (*function)();                                                 \
    if (!function && !(function = dlsym(library, #name))) die(#name, dlerror()); \
    int status = function(__VA_ARGS__);                                       \
    if (status) fprintf(stderr, "%s: status %d\n", #name, status), exit(1);   \
  } while (0)
