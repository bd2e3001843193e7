// Uses the parts of a code object that simple kernels leave out.

#define DEVICE __attribute__((device))
#define KERNEL extern "C" __attribute__((global))

DEVICE int table[4] = {10, 20, 30, 40};
DEVICE int *third = &table[2];
DEVICE int zeros[1000];
DEVICE int constructed;

DEVICE __attribute__((constructor)) void construct() { constructed = 7; }
DEVICE __attribute__((destructor)) void destruct() { constructed = 0; }

DEVICE __attribute__((noinline)) int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

KERNEL void globals(int *out) {
  out[0] = *third;
  out[1] = zeros[999];
  out[2] = constructed;
}

KERNEL void recurse(int *out, int n) { *out = fibonacci(n); }

KERNEL void reverse(int *data) {
  static __attribute__((shared)) int tile[256];
  int i = __builtin_amdgcn_workitem_id_x();
  tile[i] = data[i];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  data[i] = tile[__builtin_amdgcn_workgroup_size_x() - 1 - i];
}
