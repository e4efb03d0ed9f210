#include "module.h"

PyMODINIT_FUNC PyInit__portable() { return create_module(); }
