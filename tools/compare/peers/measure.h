// These time calls as `halctl bench` does, and print the same JSON.
#include "library.h"

#include <time.h>

enum { WARM_BATCHES = 3, BATCHES = 101, LONG_BATCH = 1000, SHORT_BATCH = 100 };

static double now_ns(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e9 + t.tv_nsec;
}

static int ascending(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

// median_ns returns the median time of one call of op, over batches of that many
// calls and for a second at most. drain runs between batches, off the clock.
static double median_ns(void (*op)(void), int calls, void (*drain)(void)) {
  double times[BATCHES], begun = now_ns();
  int count = 0;
  for (int batch = 0; count < 3 || (count < BATCHES && now_ns() - begun < 1e9); batch++) {
    double start = now_ns();
    for (int i = 0; i < calls; i++) op();
    double took = now_ns() - start;
    drain();
    if (batch < WARM_BATCHES) begun = now_ns();
    else times[count++] = took / calls;
  }
  qsort(times, count, sizeof *times, ascending);
  return times[count / 2];
}

static void report(const char *name, double ns) {
  static int rows;
  printf("%s{\"name\": \"%s\", \"ns\": %.2f}", rows++ ? ",\n" : "{\"results\": [\n", name, ns);
}

static void end_report(void) { puts("\n]}"); }
