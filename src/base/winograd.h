// The steps of Winograd's F(2x2, 3x3) convolution (Lavin and Gray, 2015) that lie between images and planes.
// Images are [N, H, W, C]. Planes are [16, tiles, C], with one tile for every 2 x 2 outputs.
#pragma once

#include <cstdint>

namespace gradlet {

enum class WinogradStep : uint8_t {
  Input,           // from a padded image's overlapping 4 x 4 patches
  OutputGradient,  // from an image's 2 x 2 blocks: the adjoint of the next
  Output,          // back to such blocks
};

}  // namespace gradlet
