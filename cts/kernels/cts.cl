// The kernels of gohal's conformance suite, in OpenCL C 2.0. They need nothing
// but the work-item functions, barrier and one atomic addition.

#define GROUP 64

// Compiled by gohal there is no device library, and so no get_global_offset.
static ulong grid_offset(uint axis) {
#if !defined(GOHAL_CODE_OBJECT_VERSION)
  return get_global_offset(axis);
#elif defined(__AMDGCN__)
  return ((constant ulong *)__builtin_amdgcn_implicitarg_ptr())[5 + axis];
#else
  return 0;
#endif
}

kernel void affine(global const uint *in, global uint *out, uint scale, uint offset, uint count) {
  size_t i = get_global_id(0);
  if (i < count) out[i] = in[i] * scale + offset;
}

kernel void invert(global const uchar *in, global uchar *out, uint count) {
  size_t i = get_global_id(0);
  if (i < count) out[i] = ~in[i];
}

kernel void absolute(global const float *restrict in, global float *restrict out) {
  size_t i = get_global_id(0);
  out[i] = __builtin_fabsf(in[i]);
}

// stir takes its time before it writes, so that whatever fails to wait for it
// finds the old value.
kernel void stir(global const uint *in, global uint *out, uint rounds) {
  size_t i = get_global_id(0);
  uint x = in[i];
  for (uint round = 0; round < rounds; round++) x = (x ^ x >> 15) * 0x2c1b3c6d + 1;
  out[i] = x;
}

// tally adds the number of workgroups to the counter.
kernel void tally(global uint *counter) {
  if (get_local_id(0) + get_local_id(1) + get_local_id(2) == 0) __sync_fetch_and_add(counter, 1);
}

// hold sets gate[1], and runs until someone else sets gate[0].
kernel void hold(volatile global uint *gate) {
  gate[1] = 1;
  while (gate[0] == 0) {}
}

// meet has all workgroups wait for each other, rounds times. Each adds the number of the round that its
// ticket belongs to, from 1 on. That is the round that it is in, unless another has run ahead.
kernel void meet(volatile global uint *tickets, global uint *out, uint rounds) {
  if (get_local_id(0) != 0) return;
  uint groups = get_num_groups(0) * get_num_groups(1) * get_num_groups(2), sum = 0;
  for (uint round = 1; round <= rounds; round++) {
    sum += __sync_fetch_and_add(tickets, 1) / groups + 1;
    while (*tickets < round * groups) {}
  }
  out[get_group_id(0) + get_num_groups(0) * (get_group_id(1) + get_num_groups(1) * get_group_id(2))] += sum;
}

kernel void trap(void) { __builtin_trap(); }

typedef struct {
  uint words[3];
} triple;

// echo has values of every size, with padding between them and a pointer among them.
kernel void echo(uchar a, ulong b, ushort c, global ulong *out, float d, triple e, global const uint *optional) {
  out[0] = a;
  out[1] = b;
  out[2] = c;
  out[3] = as_uint(d);
  for (int i = 0; i < 3; i++) out[4 + i] = e.words[i];
  out[7] = optional ? *optional : 0;
}

#define PACK(f) (f(0) | f(1) << 10 | f(2) << 20)

// locate writes four words for each work-item, workgroup by workgroup.
kernel void locate(global uint *out) {
  size_t group = get_group_id(0) + get_num_groups(0) * (get_group_id(1) + get_num_groups(1) * get_group_id(2));
  size_t item = get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));
  out += 4 * (group * get_local_size(0) * get_local_size(1) * get_local_size(2) + item);
  out[0] = PACK(get_group_id);
  out[1] = PACK(get_local_id);
  out[2] = PACK(get_num_groups);
  out[3] = PACK(get_local_size);
}

kernel void origin(global uint *out) {
  for (uint axis = 0; axis < 3; axis++) out[axis] = grid_offset(axis);
}

// mirror reverses each workgroup's count words by way of shared memory. Past
// the kernel's own 64, that is the memory which the launch adds.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void mirror(global const uint *in, global uint *out, uint count) {
  local uint own[GROUP];
  volatile local uint *all = own;
  size_t first = get_group_id(0) * count;
  for (uint i = get_local_id(0); i < count; i += GROUP) all[i] = in[first + i];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = get_local_id(0); i < count; i += GROUP) out[first + i] = all[count - 1 - i];
}

// blend holds three things in shared memory at once, so that overlap shows.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void blend(global const uint *in, local uchar *low, local uint *square, global uint *out) {
  local uint own[GROUP];
  size_t i = get_local_id(0), j = GROUP - 1 - i;
  own[i] = in[i];
  low[i] = in[i];
  square[i] = in[i] * in[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = own[j] + low[j] + square[j];
}

// spill indexes a private array by its data, which needs scratch memory.
kernel void spill(global const uint *in, global uint *out) {
  size_t i = get_global_id(0);
  volatile uint multiples[32];
  for (uint k = 0; k < 32; k++) multiples[k] = in[i] * k;
  out[i] = multiples[in[i] % 32];
}

__attribute__((visibility("protected"))) global uint primes[4] = {2, 3, 5, 7};

// exchange swaps the variable's words with the buffer's.
kernel void exchange(global uint *words) {
  size_t i = get_global_id(0);
  uint old = primes[i];
  primes[i] = words[i];
  words[i] = old;
}
