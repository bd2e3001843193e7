#!/bin/sh
# Builds probe.c for both architectures. The linker's version is left out, so that the bytes repeat.
set -eu
for arch in x86_64 aarch64; do
  clang-19 --target=$arch-linux-gnu -O2 -fPIC -ffreestanding -nostdlib -shared -fuse-ld=lld \
    -Wl,--hash-style=sysv,--build-id=none,--strip-all -o testdata/probe.$arch.so testdata/probe.c
  llvm-objcopy-19 --remove-section=.comment testdata/probe.$arch.so
  chmod 644 testdata/probe.$arch.so
done
