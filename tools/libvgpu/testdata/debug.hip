// Kernels that print, allocate, wait for the whole grid and assert, with HIP's own headers.

// As in <assert.h> and <new>, which hiprtc lacks.
#define assert(condition) ((condition) ? (void)0 : __assert_fail(#condition, __FILE__, __LINE__, __PRETTY_FUNCTION__))
__device__ void *operator new(size_t size) { return malloc(size); }
__device__ void operator delete(void *block, size_t) noexcept { free(block); }

struct Node {
  int value;
  Node *next;
};

// It runs first, in an ordinary launch. HIP 6.3 overwrites the barrier of a cooperative launch that has to prepare the heap.
extern "C" __global__ void greet(int *sums) {
  char *volatile name = (char *)malloc(6);
  memcpy(name, "world", 6);
  printf("hello, %s\n", name);
  free(name);
}

// Each work-item builds a list with new, and one also takes a block too large for a slab.
// It then prints the sum of a work-item in the next workgroup.
extern "C" __global__ void report(int *sums) {
  int id = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
  Node *list = nullptr;
  for (int i = 0; i <= id % 3; i++) list = new Node{id + i, list};
  while (Node *node = list) {
    sum += node->value, list = node->next;
    delete node;
  }
  if (id == 1) {
    volatile int *large = (int *)malloc(1 << 20);
    large[1000] = 1000;
    sum += large[1000];
    free((void *)large);
  }
  sums[id] = sum;
  cooperative_groups::this_grid().sync();
  sum = sums[(id + blockDim.x) % (gridDim.x * blockDim.x)];
  printf("%03d: %-+6d %#x %.3e %g %a %s %c %lld %p%%\n", id, sum, sum, sum / 7.0, sum * 1e-5, sum * 0.1,
         id % 2 ? "odd" : "even", 'a' + id % 26, -1ll << id % 64, (void *)(size_t)id);
}

extern "C" __global__ void check(int *sums) {
  cooperative_groups::this_grid().sync();
  assert(threadIdx.x != 2 || blockIdx.x != 1 || sums[0] > 0);
}
