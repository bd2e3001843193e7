// A library in IREE's ABI that does what its compiler's output seldom does: it has an
// initialiser, variables and every kind of relocation, and its kernels tell what they see.
#include <stdint.h>

typedef struct {
  const void *unused[4];
  uint64_t processor[8];
} Environment;

typedef struct {
  uint32_t size_x, size_y;
  uint16_t size_z, constant_count;
  uint32_t count_x, count_y;
  uint16_t count_z;
  uint8_t concurrency, binding_count;
  const uint32_t *constants;
  uint64_t *const *bindings;
  const uint64_t *lengths;
} Dispatch;

typedef struct {
  uint32_t x, y;
  uint16_t z;
  uint32_t processor;
  uint8_t *local;
  uint32_t local_size;
} Workgroup;

#define KERNEL(name) int name(const Environment *e, const Dispatch *d, const Workgroup *w)

volatile uint64_t initialised;
__attribute__((noinline)) void append(int digit) { initialised = initialised * 10 + digit; }
void _init(void) { append(1); }
__attribute__((constructor(101))) static void second(void) { append(2); }
__attribute__((constructor(102))) static void third(void) { append(3); }

KERNEL(describe) {
  uint64_t *out = d->bindings[0];
  *out++ = initialised;
  *out++ = e->processor[0];
  *out++ = d->size_x * 100 + d->size_y * 10 + d->size_z;
  *out++ = d->binding_count;
  *out++ = d->lengths[0];
  *out++ = (uint64_t)d->bindings[1];
  *out++ = d->lengths[1];
  *out++ = d->constant_count;
  *out++ = d->constants[0];
  *out++ = d->constants[1];
  *out++ = d->constants[2];
  *out++ = w->local_size;
  return 0;
}

// visit counts each workgroup's visits. The one that the constant names fails.
KERNEL(visit) {
  uint64_t i = w->x + d->count_x * (w->y + (uint64_t)d->count_y * w->z);
  d->bindings[0][i] += w->z < d->count_z;
  return i == d->constants[0] ? -7 : 0;
}

// scratch fills its local memory and 128 KiB of stack with its id, and sums them.
KERNEL(scratch) {
  volatile uint8_t stack[128 << 10], *local = w->local;
  uint64_t sum = 0;
  for (uint32_t i = sizeof stack; i-- > 0;) stack[i] = w->x;
  for (uint32_t i = 0; i < w->local_size; i++) local[i] = w->x;
  for (uint32_t i = 0; i < sizeof stack; i++) sum += stack[i];
  for (uint32_t i = 0; i < w->local_size; i++) sum += local[i];
  d->bindings[0][w->x] = sum;
  return 0;
}

// These have names so that tests can find and change them.
const struct {
  uint32_t version;
  const char *name;
  uint32_t features, sanitizer;
} header = {6, "probe"};

const struct {
  uint64_t flags;
  uint16_t local_pages;
  uint8_t constants, bindings, unused[52];
} attributes[] = {{0, 0, 3, 2}, {0, 0, 1, 1}, {0, 2, 0, 1}};

static const void *const functions[] = {describe, visit, scratch};
static const char *const names[] = {"describe", "visit", "scratch"};
static const char *const imports[] = {"plugin_function"};

const struct {
  const void *header;
  uint64_t import_count;
  const void *imports;
  uint64_t export_count;
  const void *functions, *attributes, *unused[2], *names, *more[4];
  uint64_t constant_count, source_count;
  const void *sources;
} library = {&header, 0, imports, 3, functions, attributes, {}, names};

const volatile uint32_t answers_to = 6;

const void *iree_hal_executable_library_query(uint32_t version, const Environment *e) {
  return version == answers_to ? &library : 0;
}
