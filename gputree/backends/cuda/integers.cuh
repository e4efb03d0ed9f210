// NVRTC has no <cstdint>.
using int64 = long long;
using uint64 = unsigned long long;
using uint16 = unsigned short;
using uint8 = unsigned char;
