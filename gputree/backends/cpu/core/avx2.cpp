#include "module.h"

PyMODINIT_FUNC PyInit__avx2() { return create_module(); }
