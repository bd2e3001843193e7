#include <dlfcn.h>

MIRROR {
  STRUCT(symbolInfo, Dl_info,
    FIELD(File, dli_fname) FIELD(Base, dli_fbase))
}
