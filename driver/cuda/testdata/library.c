// A libcuda that gets no further than cuInit. Define VERSION and STATUS.
int cuDriverGetVersion(int *version) { return *version = VERSION, 0; }
int cuInit(unsigned flags) { return STATUS; }
int cuGetErrorName(int status, const char **text) { return *text = "THE_NAME", 0; }
int cuGetErrorString(int status, const char **text) { return *text = "the meaning", 0; }
