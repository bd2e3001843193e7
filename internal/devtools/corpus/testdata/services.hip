// Kernels that need a service, through the functions of ROCm's device library
// that HIP's headers call, beside one that needs none.

#define DEVICE extern "C" __attribute__((device))
#define KERNEL extern "C" __attribute__((global))

DEVICE unsigned long __ockl_printf_begin(unsigned long version);
DEVICE unsigned long __ockl_fprintf_stderr_begin();
DEVICE unsigned long __ockl_dm_alloc(unsigned long size);
DEVICE void __ockl_grid_sync();
DEVICE unsigned long __ockl_get_local_id(unsigned axis);

KERNEL void prints(unsigned long *out) { *out = __ockl_printf_begin(0); }
KERNEL void asserts(unsigned long *out) {
  if (!*out) *out = __ockl_fprintf_stderr_begin();
}
KERNEL void allocates(unsigned long *out) { *out = __ockl_dm_alloc(16); }

DEVICE unsigned long allocate() { return __ockl_dm_alloc(16); }
__attribute__((device)) unsigned long (*method)() = allocate;
KERNEL void allocates_virtually(unsigned long *out) { *out = method(); }

KERNEL void cooperates(unsigned long *out) {
  __ockl_grid_sync();
  *out = 1;
}

KERNEL void ordinary(unsigned long *out) { out[__ockl_get_local_id(0)] = 7; }
