// CuPy compiles with -ftz=true, so a cast would turn float32 subnormals into zero.
__device__ inline double widen(float x) {
  const int bits = __float_as_int(x);
  if (bits & 0x7f800000) return x;
  const double magnitude = (bits & 0x007fffff) * 0x1p-149;
  return bits < 0 ? -magnitude : magnitude;
}

__device__ inline double widen(double x) { return x; }
