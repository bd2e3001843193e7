// Kernels that need a service, through the functions of ROCm's device library
// that HIP's headers call, beside one that needs none.

#define DEVICE extern "C" __attribute__((device))
#define KERNEL extern "C" __attribute__((global))

DEVICE int printf(const char *format, ...);
DEVICE unsigned long __ockl_dm_alloc(unsigned long size);
DEVICE void __ockl_dm_dealloc(unsigned long address);
DEVICE unsigned long __ockl_get_local_id(unsigned axis);
DEVICE unsigned long __ockl_get_group_id(unsigned axis);
DEVICE unsigned long __ockl_get_local_size(unsigned axis);

DEVICE unsigned id() { return __ockl_get_group_id(0) * __ockl_get_local_size(0) + __ockl_get_local_id(0); }

KERNEL void prints(int *returned, const char *name) {
  returned[id()] = printf("%u: %s|%8s|%-5d|%#lx|%*.2f|%c%%: a format that is too long for one call\n",
                          id(), name, "const", -3, 1ul << 40, 7, 2.5f, 'x');
}

// Each work-item keeps a block of its own, and writes its number to both ends.
KERNEL void allocates(unsigned **blocks, unsigned long size) {
  unsigned *block = blocks[id()] = (unsigned *)__ockl_dm_alloc(size);
  if (block) block[0] = block[size / 4 - 1] = id();
}

KERNEL void frees(unsigned **blocks, unsigned long size, unsigned *sums) {
  unsigned *block = blocks[id()];
  sums[id()] = block ? block[0] + block[size / 4 - 1] : -1;
  __ockl_dm_dealloc((unsigned long)block);
}

KERNEL void churns(unsigned *sums) {
  volatile unsigned *block = (unsigned *)__ockl_dm_alloc(id() % 2 ? 16 : 4096);
  *block = id();
  sums[id()] = 2 * *block;
  __ockl_dm_dealloc((unsigned long)block);
}

DEVICE unsigned long allocate() { return __ockl_dm_alloc(16); }
__attribute__((device)) unsigned long (*method)() = allocate;
KERNEL void allocates_virtually(unsigned long *out) { *out = method(); }

DEVICE unsigned long __ockl_fprintf_stderr_begin();
DEVICE unsigned long __ockl_fprintf_append_string_n(unsigned long message, const char *text, unsigned long size, unsigned last);
DEVICE unsigned long __ockl_fprintf_append_args(unsigned long message, unsigned count, unsigned long, unsigned long, unsigned long,
                                                unsigned long, unsigned long, unsigned long, unsigned long, unsigned last);
#define APPEND(text, last) message = __ockl_fprintf_append_string_n(message, text, sizeof text, last)

// It reports as HIP's assert does.
KERNEL void asserts(int ok) {
  if (ok) return;
  unsigned long message = __ockl_fprintf_stderr_begin();
  APPEND("%s:%u: %s: Device-side assertion `%s' failed.\n", 0);
  APPEND("file.hip", 0);
  message = __ockl_fprintf_append_args(message, 1, 7, 0, 0, 0, 0, 0, 0, 0);
  APPEND("asserts", 0);
  APPEND("ok", 1);
  __builtin_trap();
}

KERNEL void ordinary(unsigned long *out) { out[__ockl_get_local_id(0)] = 7; }
