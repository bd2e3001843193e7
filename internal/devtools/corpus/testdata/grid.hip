// Kernels whose workgroups wait for each other.

#define DEVICE extern "C" __attribute__((device))
#define KERNEL extern "C" __attribute__((global))
#define ITEM __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define LOAD(p) __hip_atomic_load(p, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)
#define ADD(p, n) __hip_atomic_fetch_add(p, n, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_AGENT)

DEVICE void __ockl_grid_sync();
DEVICE unsigned long __ockl_get_global_id(unsigned axis);
DEVICE unsigned long __ockl_get_global_size(unsigned axis);

// In each round every work-item takes the value of the one that is step places on, and adds 1.
KERNEL void rotate(unsigned *values, unsigned step, unsigned rounds) {
  unsigned i = __ockl_get_global_id(0), n = __ockl_get_global_size(0);
  for (unsigned round = 0; round < rounds; round++) {
    unsigned taken = values[(i + step) % n];
    __ockl_grid_sync();
    values[i] = taken + 1;
    __ockl_grid_sync();
  }
}

// The first workgroup never comes to the barrier.
KERNEL void desert() {
  if (GROUP != 0) __ockl_grid_sync();
}

KERNEL void abandon() {
  __ockl_grid_sync();
  __builtin_trap();
}

// A single-pass scan of ones: each workgroup waits for the sum of the one before.
KERNEL void scan(unsigned *sums) {
  unsigned before = 0;
  while (GROUP != 0 && (before = LOAD(&sums[GROUP - 1])) == 0) __builtin_amdgcn_s_sleep(1);
  ADD(&sums[GROUP], before + 1);
}

// Each wave notes its place among all.
KERNEL void take_ticket(unsigned *counter, unsigned *places) {
  if (ITEM % 64 == 0) places[__ockl_get_global_id(0) / 64] = ADD(counter, 1);
}

// Workgroups count in, and wait until the count is at least the target.
KERNEL void meet(unsigned *arrived, unsigned target) {
  ADD(arrived, 1);
  while (LOAD(arrived) < target) __builtin_amdgcn_s_sleep(1);
}

// The same, but they give up after so many tries.
KERNEL void meet_or_leave(unsigned *arrived, unsigned target, unsigned tries) {
  ADD(arrived, 1);
  while (LOAD(arrived) < target && --tries != 0) __builtin_amdgcn_s_sleep(1);
}
