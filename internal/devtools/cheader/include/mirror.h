// The statements of a mirror file. Each prints what the C compiler knows of one Go name.
#include <stddef.h>
#include <stdio.h>

// MIRROR starts the block that holds the statements.
#define MIRROR int main()

// The Go constant has the value of the C expression.
#define VALUE(go, c) \
  printf("%s %s%llu\n", #go, (c) < 0 ? "-" : "", (c) < 0 ? 0ULL - (long long)(c) : (unsigned long long)(c));

// The Go struct has the size of the C type, and the fields that follow.
#define STRUCT(go, c, fields) MIRROR_STRUCT(go, c, "", fields)

// The Go struct is the start of the C type, which may be longer.
#define PREFIX(go, c, fields) MIRROR_STRUCT(go, c, "at most ", fields)

// The Go field has the offset and size of the C member, or of those from first to last.
#define FIELD(go, member) FIELDS(go, member, member)
#define FIELDS(go, first, last)                                     \
  printf("%s.%s %zu bytes at %zu\n", name, #go,                     \
         offsetof(C, last) + sizeof(((C *)0)->last) - offsetof(C, first), offsetof(C, first));

// The Go name mirrors no header.
#define OURS(go) printf("%s ours\n", #go);

#define MIRROR_STRUCT(go, c, bound, fields)             \
  {                                                     \
    typedef c C;                                        \
    const char *name = #go;                             \
    printf("%s %s%zu bytes\n", name, bound, sizeof(C)); \
    fields                                              \
  }
