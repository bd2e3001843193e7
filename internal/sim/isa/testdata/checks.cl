// Kernels for the tests of check=on. Each is sound if flaw is 0, and has one mistake for each other value
// that it names. All take zeros in `state`, numbers in `in`, and room for results in `out`.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define KERNEL(name) kernel void name(global uint *state, global const float *in, global float *out, uint flaw)
#define ITEM ((uint)get_local_id(0))
#define GROUP ((uint)get_group_id(0))
#define GROUPS ((uint)get_num_groups(0))
#define ITEMS 256
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define BARRIER_UNLESS(n) if (flaw != (n)) BARRIER
#define FENCE(order) __builtin_amdgcn_fence(__ATOMIC_##order, "agent")
#define ATOMIC(op, order, ...) __scoped_atomic_##op(__VA_ARGS__, __ATOMIC_##order, __MEMORY_SCOPE_DEVICE)
#define IN_GROUP(op, order, ...) __scoped_atomic_##op(__VA_ARGS__, __ATOMIC_##order, __MEMORY_SCOPE_WRKGRP)
// Keeps the compiler from seeing that memory is unwritten, or what a value is.
#define HIDE(x) __asm__ volatile("" : "+v"(x) : : "memory")

// Races

KERNEL(tiled_product) {
  const uint n = 32;
  local float a[16][16], b[16][16];
  uint x = ITEM % 16, y = ITEM / 16, column = GROUP % 2 * 16 + x, row = GROUP / 2 * 16 + y;
  float sum = 0;
  for (uint first = 0; first < n; first += 16) {
    a[y][x] = in[row * n + first + x];
    b[y][x] = in[(first + y) * n + column];
    BARRIER_UNLESS(1);
    for (uint k = 0; k < 16; k++) sum += a[y][k] * b[k][x];
    BARRIER_UNLESS(2);
  }
  out[row * n + column] = sum;
}

KERNEL(reduction) {
  local float sums[ITEMS];
  sums[ITEM] = in[get_global_id(0)];
  BARRIER_UNLESS(1);
  for (uint step = ITEMS / 2; step > 0; step /= 2) {
    if (ITEM < step) sums[ITEM] += sums[ITEM + step];
    BARRIER_UNLESS(2);
  }
  if (ITEM == 0) out[GROUP] = sums[0];
}

KERNEL(softmax) {
  local float shared[ITEMS];
  float x = shared[ITEM] = in[get_global_id(0)];
  for (uint step = ITEMS / 2; step > 0; step /= 2) {
    BARRIER_UNLESS(1);
    if (ITEM < step) shared[ITEM] = __builtin_fmaxf(shared[ITEM], shared[ITEM + step]);
  }
  BARRIER_UNLESS(2);
  float e = __builtin_expf(x - shared[0]);
  BARRIER_UNLESS(3);
  shared[ITEM] = e;
  for (uint step = ITEMS / 2; step > 0; step /= 2) {
    BARRIER_UNLESS(4);
    if (ITEM < step) shared[ITEM] += shared[ITEM + step];
  }
  BARRIER_UNLESS(5);
  out[get_global_id(0)] = e / shared[0];
}

KERNEL(histogram) {
  local uint bins[16];
  if (ITEM < 16) bins[ITEM] = 0;
  BARRIER_UNLESS(1);
  IN_GROUP(fetch_add, RELAXED, &bins[ITEM % 16], ITEM);
  BARRIER_UNLESS(2);
  if (ITEM < 16) ATOMIC(fetch_add, RELAXED, &state[ITEM], bins[ITEM]);
  if (flaw == 3 && get_global_id(0) == 0) state[0] = 0;
  if (flaw == 4 && get_global_id(0) == 0) out[0] = state[1];
}

// Neighbouring bytes belong to different waves.
KERNEL(interleaved_bytes) {
  local uchar bytes[ITEMS];
  uint own = ITEM % 64 * 4 + ITEM / 64;
  bytes[own] = ITEM;
  ((global uchar *)out)[own * GROUPS + GROUP] = ITEM;
  HIDE(own);
  state[get_global_id(0)] = bytes[own ^ (flaw == 1)];
}

KERNEL(in_place) {
  uint i = get_global_id(0);
  float x = out[i];
  if (flaw == 1) x += out[i ^ 64];
  if (flaw == 2) x += out[i ^ ITEMS];
  out[i] = x + 1;
}

KERNEL(same_value) {
  local uint cell;
  uint at = 0;
  (&cell)[at] = 7 + (flaw == 1) * (ITEM / 64);
  state[at] = 7 + (flaw == 2) * GROUP;
  HIDE(at);
  out[get_global_id(0)] = (&cell)[at] + state[at];
}

// The first workgroup hands data to the others through a flag.
KERNEL(hand_over) {
  if (GROUP == 0) {
    out[ITEM] = in[ITEM];
    BARRIER_UNLESS(1);
    if (ITEM != 0) return;
    FENCE(RELEASE);
    ATOMIC(store_n, RELAXED, state, 1);
    return;
  }
  while (flaw != 2 && ITEM == 0 && ATOMIC(load_n, RELAXED, state) == 0) __builtin_amdgcn_s_sleep(1);
  BARRIER_UNLESS(3);
  if (flaw != 4) FENCE(ACQUIRE);
  out[get_global_id(0)] = out[ITEM];
}

// The last workgroup to finish adds up the others' results, and resets the count.
KERNEL(last_adds_up) {
  if (ITEM != 0) return;
  out[1 + GROUP] = in[GROUP];
  if (flaw != 1) FENCE(RELEASE);
  if (ATOMIC(fetch_add, RELAXED, state, 1) != GROUPS - 1) return;
  FENCE(ACQUIRE);
  float sum = 0;
  for (uint i = 0; i < GROUPS; i++) sum += out[1 + i];
  out[0] = sum, *state = 0;
}

KERNEL(spin_lock) {
  if (ITEM % 64 != 0) return;
  for (uint free = 0; flaw != 1 && !ATOMIC(compare_exchange_n, ACQUIRE, state, &free, 1, false, __ATOMIC_ACQUIRE);) free = 0;
  out[0] += 1;
  ATOMIC(store_n, RELEASE, state, 0);
}

KERNEL(flag_in_lds) {
  local uint flag, data;
  if (ITEM == 0) flag = 0;
  BARRIER;
  if (ITEM == 0) {
    data = GROUP;
    IN_GROUP(store_n, RELEASE, &flag, 1);
  }
  if (ITEM != 64) return;
  while (flaw != 1 && IN_GROUP(load_n, ACQUIRE, &flag) == 0) __builtin_amdgcn_s_sleep(1);
  out[GROUP] = data;
}

// Compilers make loops of a plain load and a compare-and-swap from these.
KERNEL(swap_loops) {
  ATOMIC(fetch_nand, RELAXED, &state[ITEM % 2], ITEM);
  ATOMIC(fetch_add, RELAXED, (global ushort *)&state[2], 1);
  if (get_global_id(0) == 64) ((global ushort *)&state[2])[1] = 1;
  if (flaw == 1 && get_global_id(0) == 0) out[0] = state[0];
}

// Barriers

KERNEL(skipped_barrier) {
  if ((flaw == 1 && ITEM >= 128) || (flaw == 2 && ITEM == 70)) return;
  BARRIER;
  if (flaw == 3 && ITEM < 64) BARRIER;
  out[get_global_id(0)] = 1;
  if (GROUP == 1) BARRIER;
}

// Uninitialised memory

#define FILLED 250

// use has the ways in which a value can matter. With flaw 0 it does only if it is valid.
static void use(float x, bool valid, global const float *in, global float *out, uint flaw) {
  HIDE(x);
  global float *own = &out[get_global_id(0)];
  if (flaw == 0) *own = valid ? __builtin_sqrtf(x) * 3 + 1 : 0;
  if (flaw == 1) *own = x * (valid ? 1.f : 0.f);
  if (flaw == 2 && as_uint(x) == 12345) *own = 1;
  if (flaw == 3) *own = in[as_uint(x) % 8];
  if (flaw == 4) ATOMIC(fetch_add, RELAXED, (global uint *)own, as_uint(x));
  if (flaw == 5) *own = as_float(__builtin_amdgcn_readlane(as_uint(x), 30) & 1);
}

KERNEL(unwritten_lds) {
  local float cells[ITEMS];
  if (ITEM < FILLED) cells[ITEM] = in[ITEM];
  BARRIER;
  uint at = ITEM ^ 32;
  use(cells[at], at < FILLED, in, out, flaw);
  if (flaw == 6) out[get_global_id(0)] = cells[at];
}

KERNEL(unwritten_scratch) {
  float cells[ITEMS];
  for (uint i = 0; i < 4; i++) cells[(ITEM + i + *state) % ITEMS] = in[i];
  uint step = ITEM < 200 ? 3 : 4;
  use(cells[(ITEM + step) % ITEMS], step < 4, in, out, flaw);
}

// Only the first FILLED numbers of `in` are written.
KERNEL(unwritten_global) {
  uint at = ITEM ^ 32;
  use(in[at], at < FILLED, in, out, flaw);
  state[get_global_id(0)] = as_uint(in[at]);
  if (flaw == 6) ATOMIC(fetch_add, RELAXED, (global uint *)&in[ITEMS], 1);
  if (flaw == 7) out[get_global_id(0)] = in[ITEMS + GROUP] + 1;
}

KERNEL(unwritten_count) {
  local ulong counts[ITEMS];
  if (ITEM < FILLED) counts[ITEM] = 1;
  BARRIER;
  for (ulong left = counts[ITEM ^ 1]; left != 0; left--) HIDE(left);
}

// A taint goes through LDS to another wave.
KERNEL(taint_travels) {
  local float first[ITEMS], second[ITEMS];
  if (ITEM != 3) first[ITEM] = in[ITEM];
  BARRIER;
  second[ITEM] = first[ITEM ^ 1] + 1;
  BARRIER;
  if (flaw == 1 || ITEM != (2 ^ 128)) out[get_global_id(0)] = second[ITEM ^ 128];
}

KERNEL(parts_of_words) {
  typedef struct { uchar tag; uint value; } __attribute__((aligned(8))) Padded;
  local Padded structs[ITEMS];
  local half2 pairs[ITEMS];
  local uint bits[ITEMS];
  uint i = ITEM;
  structs[i].tag = i, structs[i].value = i;
  ((local half *)pairs)[2 * i] = in[i];
  bits[i] |= 4;
  HIDE(i);
  half2 squares = pairs[i] * pairs[i];
  HIDE(squares);
  if (GROUP == 0) ((global ulong *)state)[i] = ((local ulong *)structs)[i];
  out[get_global_id(0)] = (flaw == 1 ? squares.y : squares.x) + (bits[i] & (flaw == 2 ? 6 : 4));
}

KERNEL(past_lds) {
  local float cells[ITEMS];
  cells[ITEM] = in[ITEM];
  BARRIER;
  uint at = ITEM + 1;
  HIDE(at);
  float next = cells[at];
  HIDE(next);
  out[get_global_id(0)] = flaw == 1 || ITEM + 1 < ITEMS ? next : 0;
}
