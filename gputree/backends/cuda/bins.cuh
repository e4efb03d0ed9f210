// The constants of protocol.py.
constexpr int kBins = 256;
constexpr int kMissingBin = 255;
constexpr int kFeaturesPerWord = 4;
constexpr int kNoSlot = -1;
constexpr int kAbsent = -1;
