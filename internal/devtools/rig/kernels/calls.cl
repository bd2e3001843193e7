// Probes that call the host. They speak hostcall's protocol by themselves, from a single
// work-item, so that they need no device library and can break it on request.

typedef struct {
  ulong next, lanes;
  uint service, control;
} Header;

typedef struct {
  global Header *headers;
  global ulong *payloads;
  global ulong *doorbell; // an amd_signal_t
  ulong free, ready, mask;
} Buffer;

#define RELEASE __ATOMIC_RELEASE
#define ACQUIRE __ATOMIC_ACQUIRE

static global Buffer *buffer(void) { return (global Buffer *)((constant ulong *)__builtin_amdgcn_implicitarg_ptr())[10]; }

static void ring(global ulong *signal) {
  __atomic_fetch_add(&signal[1], 1, RELEASE);
  if (signal[2] == 0) return;
  __atomic_store_n((global ulong *)signal[2], (uint)signal[3], RELEASE);
  __builtin_amdgcn_s_sendmsg(1, __builtin_amdgcn_readfirstlane((uint)signal[3]));
}

// Makes count calls of eight words each. Call i takes the answer before it into its first
// word if bit i of chained is set. With a cycle, the packet is its own successor.
kernel void call(global const ulong *calls, global ulong *answers, uint count, uint service, uint chained, uint cycle, uint traps) {
  global Buffer *b = buffer();
  ulong link = b->free, answer = 0;
  global Header *header = &b->headers[link & b->mask];
  global ulong *slot = &b->payloads[(link & b->mask) * 64 * 8];
  for (uint i = 0; i < count; i++) {
    for (uint word = 0; word < 8; word++) slot[word] = calls[8 * i + word];
    if (chained >> i & 1) slot[0] |= answer;
    *header = (Header){cycle ? link : 0, 1, service, 1};
    __atomic_store_n(&b->ready, link, RELEASE);
    ring(b->doorbell);
    while (__atomic_load_n(&header->control, ACQUIRE) & 1) __builtin_amdgcn_s_sleep(1);
    answers[i] = answer = slot[0];
  }
  if (traps) __builtin_trap();
}
