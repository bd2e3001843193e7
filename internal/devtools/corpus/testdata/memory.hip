// Kernels for LDS, scratch, the stack and variables.

#define DEVICE __attribute__((device))
#define KERNEL extern "C" __attribute__((global))
#define SHARED __attribute__((shared))

// Writes every word of 256 fixed bytes and of the dynamic ones, and adds them up.
// Then it reports the size in its packet, and where the dynamic part starts.
KERNEL void dynamic_lds(unsigned *out, unsigned words) {
  static SHARED volatile unsigned fixed[64];
  extern SHARED volatile unsigned dynamic[];
  for (unsigned i = 0; i < 64; i++) fixed[i] = 1;
  for (unsigned i = 0; i < words; i++) dynamic[i] = 1000;
  unsigned sum = 0;
  for (unsigned i = 0; i < 64; i++) sum += fixed[i];
  for (unsigned i = 0; i < words; i++) sum += dynamic[i];
  out[0] = sum;
  out[1] = ((const unsigned *)__builtin_amdgcn_dispatch_ptr())[7];
  out[2] = (const volatile char *)dynamic - (const volatile char *)fixed;
  // LLVM's AMDGPUUsage puts hidden_dynamic_lds_size at byte 120 of the hidden arguments.
  out[3] = ((const unsigned *)__builtin_amdgcn_implicitarg_ptr())[30];
}

template <int words> DEVICE void sum_private(unsigned *out) {
  unsigned id = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x();
  volatile unsigned array[words];
  // An index that is known only now keeps the array in memory.
  array[id % words] = 0;
  for (int i = 0; i < words; i += words / 16) array[i] = id;
  array[words - 1] = 1;
  __builtin_amdgcn_s_barrier();
  unsigned sum = array[words - 1];
  for (int i = 0; i < words; i += words / 16) sum += array[i];
  out[id] = sum;
}

// Each work-item writes 16 times its id, plus 1.
KERNEL void small_scratch(unsigned *out) { sum_private<64>(out); }
KERNEL void large_scratch(unsigned *out) { sum_private<4096>(out); }

DEVICE __attribute__((noinline)) unsigned sum_to(unsigned n) {
  volatile unsigned frame[16];
  frame[n % 16] = n;
  unsigned below = n ? sum_to(n - 1) : 0;
  return below + frame[n % 16];
}

// Each work-item adds up 1 to depth + its id, in frames of at least 64 bytes.
KERNEL void deep(unsigned *out, unsigned depth) {
  unsigned id = __builtin_amdgcn_workitem_id_x();
  out[id] = sum_to(depth + id);
}

DEVICE int twice(int x) { return 2 * x; }
DEVICE int square(int x) { return x * x; }
DEVICE int (*operations[])(int) = {twice, square};

KERNEL void through_pointer(int *out, int x) {
  unsigned id = __builtin_amdgcn_workitem_id_x();
  out[id] = operations[id](x);
}

DEVICE int *farewell;
DEVICE __attribute__((destructor)) void say_farewell() {
  if (farewell) *farewell = 99;
}
