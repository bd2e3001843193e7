// The driver's own kernels. Every argument is 64 bits wide, and they use no
// hidden ones. Alignment is dealt with here, not by choosing a variant, because
// a recorded command does not know the addresses that it will be bound to.

// Global memory takes vectors at any address on every chip from gfx900 on.
typedef struct __attribute__((packed)) {
  uint4 bits;
} unaligned_vector;

enum { VECTOR = sizeof(uint4) };

static ulong thread_id(ulong group_size) {
  return __builtin_amdgcn_workgroup_id_x() * group_size + __builtin_amdgcn_workitem_id_x();
}

// head_bytes returns how many bytes come before target's first aligned vector.
static ulong head_bytes(global uchar *target, ulong length) {
  ulong head = -(ulong)target % VECTOR;
  return head < length ? head : length;
}

kernel void fill(global uchar *target, ulong pattern, ulong length, ulong group_size, ulong threads) {
  ulong id = thread_id(group_size);
  ulong head = head_bytes(target, length);
  ulong vectors = (length - head) / VECTOR;
  ulong tail = head + vectors * VECTOR + id;
  ulong twice = pattern << 32 | pattern;

  if (id < head) target[id] = (uchar)(twice >> id % 4 * 8);
  if (tail < length) target[tail] = (uchar)(twice >> tail % 4 * 8);
  uint4 bits = (uint4)((uint)(twice >> head % 4 * 8));
  for (ulong i = id; i < vectors; i += threads) ((global uint4 *)(target + head))[i] = bits;
}

kernel void copy(global uchar *target, global const uchar *source, ulong length, ulong group_size, ulong threads) {
  ulong id = thread_id(group_size);
  ulong head = head_bytes(target, length);
  ulong vectors = (length - head) / VECTOR;
  ulong tail = head + vectors * VECTOR + id;

  if (id < head) target[id] = source[id];
  if (tail < length) target[tail] = source[tail];
  for (ulong i = id; i < vectors; i += threads)
    ((global uint4 *)(target + head))[i] = ((global const unaligned_vector *)(source + head))[i].bits;
}

// Each row is shared by 1 << row_shift threads, which divides their number.
kernel void copy_rect(global uchar *target, global const uchar *source, ulong width, ulong rows, ulong target_pitch,
                      ulong source_pitch, ulong row_shift, ulong group_size, ulong threads) {
  ulong id = thread_id(group_size);
  ulong per_row = 1ul << row_shift;
  for (ulong row = id >> row_shift; row < rows; row += threads >> row_shift) {
    global uchar *to = target + row * target_pitch;
    global const uchar *from = source + row * source_pitch;
    ulong at = (id & (per_row - 1)) * VECTOR;
    for (; at + VECTOR <= width; at += per_row * VECTOR)
      *(global unaligned_vector *)(to + at) = *(global const unaligned_vector *)(from + at);
    for (; at < width; at++) to[at] = from[at];
  }
}

// start_grid prepares the barrier of a cooperative launch with so many workgroups. Info is the
// device library's mg_info, for one GPU: four words about other GPUs, the counter, and that number.
kernel void start_grid(global ulong *info, ulong groups, ulong uses_gws) {
#pragma unroll
  for (int i = 0; i < 5; i++) info[i] = 0;
  info[5] = groups;
#if defined(__GFX9__) || defined(__GFX10__)
  if (uses_gws) __builtin_amdgcn_ds_gws_init(groups - 1, 0);
#endif
}

// The start of hsa_kernel_dispatch_packet_t, up to its completion signal.
typedef struct {
  uint header;
  ushort group_size[4];
  uint grid[3];
  uint rest[8];
} dispatch_packet;

// launch_indirect completes the packet behind it, which waits with an invalid
// header. count_x, count_y and count_z are that kernel's hidden workgroup counts,
// or null. With no workgroups, the packet becomes a barrier. It traps on more than
// most_y or most_z of them, or on more work-items than a packet can count.
kernel void launch_indirect(global const uint *counts, global dispatch_packet *packet, global uint *count_x,
                            global uint *count_y, global uint *count_z, ulong dispatch_header, ulong barrier_header,
                            ulong most_y, ulong most_z) {
  global uint *hidden[3] = {count_x, count_y, count_z};
  ulong most[3] = {UINT_MAX, most_y, most_z};
  bool empty = false, too_large = false;
#pragma unroll
  for (int axis = 0; axis < 3; axis++) {
    uint count = counts[axis];
    ulong items = (ulong)count * packet->group_size[axis];
    empty |= count == 0;
    too_large |= items > UINT_MAX || count > most[axis];
    packet->grid[axis] = (uint)items;
    if (hidden[axis]) *hidden[axis] = count;
  }
  if (empty) {
    for (uint i = 1; i < sizeof *packet / sizeof(uint); i++) ((global uint *)packet)[i] = 0;
  } else if (too_large) {
    __builtin_trap();
  }
  __atomic_store_n(&packet->header, (uint)(empty ? barrier_header : dispatch_header), __ATOMIC_RELEASE);
}
