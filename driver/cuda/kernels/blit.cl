// The driver's own kernels. They deal with alignment themselves, because a
// recorded command does not know the addresses that it will be bound to.

enum { VECTOR = sizeof(uint4), UPDATE_BYTES = 4064 };

// The pattern's period divides target, so a byte's value follows from its address.
kernel void fill(global uchar *target, ulong length, ulong pattern) {
  ulong id = get_global_id(0);
  ulong head = -(ulong)target % VECTOR;
  if (head > length) head = length;
  ulong vectors = (length - head) / VECTOR;
  ulong tail = head + vectors * VECTOR + id;

  if (id < head) target[id] = pattern >> (ulong)(target + id) % 4 * 8;
  if (tail < length) target[tail] = pattern >> (ulong)(target + tail) % 4 * 8;
  for (ulong i = id; i < vectors; i += get_global_size(0)) ((global uint4 *)(target + head))[i] = (uint4)((uint)pattern);
}

// COPY_ROW moves what it can of a row in units of T, and the rest in bytes.
#define COPY_ROW(T)                                                                                 \
  {                                                                                                 \
    ulong units = width / sizeof(T);                                                                \
    for (ulong i = id; i < units; i += threads) ((global T *)to)[i] = ((global const T *)from)[i];  \
    for (ulong i = units * sizeof(T) + id; i < width; i += threads) to[i] = from[i];                \
  }

// The grid's x runs along a row, and its y over the rows.
kernel void copy(global uchar *target, global const uchar *source, ulong width, ulong rows, ulong target_pitch,
                 ulong source_pitch) {
  ulong id = get_global_id(0), threads = get_global_size(0);
  for (ulong row = get_global_id(1); row < rows; row += get_global_size(1)) {
    global uchar *to = target + row * target_pitch;
    global const uchar *from = source + row * source_pitch;
    ulong addresses = (ulong)to | (ulong)from;
    if (addresses % VECTOR == 0) COPY_ROW(uint4)
    else if (addresses % sizeof(uint) == 0) COPY_ROW(uint)
    else COPY_ROW(uchar)
  }
}

typedef struct {
  uchar bytes[UPDATE_BYTES];
} payload;

// The bytes travel as an argument, so nothing has to outlive the launch.
kernel void update(global uchar *target, ulong length, payload data) {
  ulong id = get_global_id(0);
  if (id < length) target[id] = data.bytes[id];
}
